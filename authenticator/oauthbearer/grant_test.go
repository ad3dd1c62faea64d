package oauthbearer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/linkerr"
)

func endpointInMemory(handler http.HandlerFunc) Endpoint {
	return Endpoint{URL: "https://login.invalid/", Transport: handlerTransport(handler)}
}

// echoing issues the value of a form's field as the token.
func echoing(field string) Endpoint {
	return endpointInMemory(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, r.FormValue(field))
	})
}

func writeFile(t *testing.T, path, content string) string {
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func newFile(t *testing.T, content string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "file"), content)
}

func fetchedBy(t *testing.T, source Source) string {
	t.Helper()
	require.NoError(t, source.err)
	fetched, err := source.fetch(t.Context())
	require.NoError(t, err)
	return fetched.bearer
}

func TestEachRequestReadsTheCredentialsFileHoweverItIsSaved(t *testing.T) {
	path := newFile(t, "")
	file := FileCredential(path)
	for _, source := range []Source{
		ClientAssertion(echoing("client_assertion"), "id", file),
		JWTBearer(echoing("assertion"), file),
		RefreshToken(echoing("refresh_token"), "id", "", file),
	} {
		for saved, want := range map[string]string{"a": "a", "\ufeff b\r\n": "b", "\xff\xfec\x00\n\x00": "c"} {
			writeFile(t, path, saved)
			assert.Equal(t, want, fetchedBy(t, source))
		}
	}
}

func TestLoginWaitsForACredentialsFileThatIsBeingReplaced(t *testing.T) {
	path := newFile(t, "")
	synctest.Test(t, func(t *testing.T) {
		time.AfterFunc(time.Second, func() { assert.NoError(t, os.WriteFile(path, []byte("late"), 0o600)) })
		assert.Equal(t, "late", loginToken(t, mechanismOf(t, JWTBearer(echoing("assertion"), FileCredential(path)))))
	})
}

func TestCredentialThatCannotBeUsedIsNotSent(t *testing.T) {
	for want, credential := range map[string]Credential{
		"its file cannot be read": FileCredential("/missing/hunter2"),
		"the assertion is empty":  StaticCredential(" \n"),
		"longer than 64 KiB":      StaticCredential(strings.Repeat("hunter2", maxTokenSize)),
		"panicked":                func(context.Context) (string, error) { panic("hunter2") },
		"the assertion: no vault": func(context.Context) (string, error) { return "", errors.New("no vault") },
		"has not answered in 30s": func(ctx context.Context) (string, error) { <-ctx.Done(); return "", nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			endpoint := endpointInMemory(func(http.ResponseWriter, *http.Request) { t.Error("a request was made") })
			err := loginError(t, mechanismOf(t, JWTBearer(endpoint, credential)))
			assert.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestNewRefreshTokenIsUsedUntilTheGivenOneChanges(t *testing.T) {
	path, issues := newFile(t, "a"), true
	source := RefreshToken(endpointInMemory(func(w http.ResponseWriter, r *http.Request) {
		reply := map[string]string{"access_token": r.FormValue("refresh_token")}
		if issues {
			reply["refresh_token"] = r.FormValue("refresh_token") + "+"
		}
		assert.NoError(t, json.NewEncoder(w).Encode(reply))
	}), "id", "", FileCredential(path))
	assert.Equal(t, []string{"a", "a+"}, []string{fetchedBy(t, source), fetchedBy(t, source)})
	issues = false
	assert.Equal(t, []string{"a++", "a++"}, []string{fetchedBy(t, source), fetchedBy(t, source)})
	writeFile(t, path, "b")
	assert.Equal(t, "b", fetchedBy(t, source))
}

func TestRefusalIsFinalUnlessTheAssertionHasExpired(t *testing.T) {
	refusing := endpointInMemory(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	for left, expired := range map[time.Duration]bool{time.Hour: false, -time.Hour: true} {
		synctest.Test(t, func(t *testing.T) {
			assertion := StaticCredential(jwtUntil(time.Now().Add(left)))
			err := loginError(t, mechanismOf(t, ClientAssertion(refusing, "id", assertion)))
			assert.Equal(t, expired, linkerr.IsRetriable(err))
			assert.Equal(t, expired, strings.Contains(err.Error(), "the assertion expired at"))
		})
	}
}

func TestNoGrantShowsItsSecretWhenTheEndpointQuotesTheRequest(t *testing.T) {
	const secret = "hunter2~hunter2+hunter2"
	quoting := endpointInMemory(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, basic, _ := r.BasicAuth()
		w.WriteHeader(http.StatusBadRequest)
		assert.NoError(t, json.NewEncoder(w).Encode(map[string]string{"error_description": basic + string(body)}))
	})
	for i, source := range []Source{
		ClientCredentials(quoting, "id", secret),
		ClientAssertion(quoting, "id", StaticCredential(secret)),
		JWTBearer(quoting, StaticCredential(secret)),
		RefreshToken(quoting, "id", "", StaticCredential(secret)),
		RefreshToken(quoting, "id", secret, StaticCredential("Zq8xw4Lr7Tn2vKd91")),
		Password(quoting, "id", "", "user", secret),
	} {
		mechanism := mechanismOf(t, source)
		err := loginError(t, mechanism)
		assert.ErrorContains(t, err, "400 Bad Request", i)
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", err, source, mechanism), "hunter2", i)
	}
}

func TestGrantWithBadArgumentsIsAConfigError(t *testing.T) {
	good, cleartext, given := echoing(""), Endpoint{URL: "http://login.invalid/"}, StaticCredential("a")
	for i, source := range []Source{
		ClientAssertion(good, "id", nil), JWTBearer(good, nil), RefreshToken(good, "id", "", nil),
		RefreshToken(good, "", "", given), Password(good, "id", "", "user", ""),
		ClientAssertion(cleartext, "id", given), JWTBearer(cleartext, given), RefreshToken(cleartext, "id", "", given),
		Password(cleartext, "id", "", "user", "password"),
	} {
		_, err := New(Config{Source: source})
		assert.ErrorIs(t, err, linkerr.Config, i)
	}
}

func TestRefreshAfterReplacesATokenEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		count := 0
		source := JWTBearer(echoing("assertion"), func(context.Context) (string, error) {
			count++
			return fmt.Sprint(count), nil
		})
		mechanism, err := New(Config{Source: source, RefreshAfter: time.Minute})
		require.NoError(t, err)
		for _, want := range []string{"1", "1", "2"} {
			assert.Equal(t, want, loginToken(t, mechanism))
			time.Sleep(40 * time.Second)
		}
	})
}

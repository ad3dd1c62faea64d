package aws

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/klink/klink/authenticator/awsiam"
	"github.com/klink/klink/config"
)

// The JAAS options of AWS's library.
const (
	profileName      = "awsProfileName"
	roleARN          = "awsRoleArn"
	sessionName      = "awsRoleSessionName"
	externalID       = "awsRoleExternalId"
	accessKeyID      = "awsRoleAccessKeyId"
	secretAccessKey  = "awsRoleSecretAccessKey"
	sessionToken     = "awsRoleSessionToken"
	stsRegion        = "awsStsRegion"
	useFIPS          = "awsShouldUseFips"
	defaultProviders = "awsAddDefaultProviders"
	debugCredentials = "awsDebugCreds"
	maxRetries       = "awsMaxRetries"
	maxBackoff       = "awsMaxBackOffTimeMs"
	regionProvider   = "awsMskRegionProvider"
)

// form is what the value of an option must look like.
type form struct {
	pattern *regexp.Regexp
	meaning string
}

var (
	// An empty role or profile is refused. It is probably a template's unset variable, and to ignore it would log in
	// with another identity.
	notEmpty = form{regexp.MustCompile(`.`), "given a value, or removed"}
	anything = form{regexp.MustCompile(``), ""}
	boolean  = form{regexp.MustCompile(`^(?i:true|false)$`), "true or false"}
	number   = form{regexp.MustCompile(`^\d{1,9}$`), "a whole number from 0 to 999999999"}

	forms = map[string]form{
		profileName:      notEmpty,
		roleARN:          {regexp.MustCompile(`^arn:\S+$`), "an ARN, such as arn:aws:iam::123456789012:role/orders"},
		sessionName:      {regexp.MustCompile(`^[\w+=,.@-]{2,64}$`), "2 to 64 letters, digits or any of _+=,.@-"},
		externalID:       anything,
		accessKeyID:      notEmpty,
		secretAccessKey:  notEmpty,
		sessionToken:     anything,
		stsRegion:        {regexp.MustCompile(`^[a-z0-9-]{1,63}$`), "a region, such as us-west-2"},
		useFIPS:          boolean,
		defaultProviders: boolean,
		debugCredentials: boolean,
		maxRetries:       number,
		maxBackoff:       number,
		regionProvider:   anything,
	}
)

// needs lists pairs in which the first option requires the second. To ignore the first could log in as someone else.
var needs = [][2]string{
	{externalID, roleARN}, {accessKeyID, roleARN},
	{accessKeyID, secretAccessKey}, {secretAccessKey, accessKeyID}, {sessionToken, accessKeyID},
}

// options has the values of AWS's options. Each value has been checked against its form.
type options map[string]string

func (o options) is(name, value string) bool { return strings.EqualFold(o[name], value) }

func (o options) number(name string) (int, bool) {
	value, err := strconv.Atoi(o[name])
	return value, err == nil
}

func readOptions(s config.Settings) (awsiam.Config, error) {
	given, err := collect(s)
	if err == nil {
		err = given.check()
	}
	if err != nil {
		return awsiam.Config{}, s.Errorf(jaasKey, "%w", err)
	}
	if given.is(defaultProviders, "true") && given[profileName]+given[roleARN] != "" {
		s.Warnf(jaasKey, "%s=true is not obeyed: if the profile or the role fails, so does the login", defaultProviders)
	}
	if given.is(debugCredentials, "true") {
		s.Warnf(jaasKey, "%s is not obeyed, since klink writes no log: run `aws sts get-caller-identity`",
			debugCredentials)
	}
	login := awsiam.Config{
		Profile: given[profileName], RoleARN: given[roleARN], ExternalID: given[externalID],
		SessionName: given[sessionName], STSRegion: given[stsRegion], FIPS: given.is(useFIPS, "true"),
	}
	if id := given[accessKeyID]; id != "" {
		login.Credentials = credentials.NewStaticCredentialsProvider(id, given[secretAccessKey], given[sessionToken])
	}
	if retries, set := given.number(maxRetries); set {
		login.MaxAttempts = retries + 1
	}
	if milliseconds, set := given.number(maxBackoff); set {
		login.MaxBackoff = time.Duration(max(milliseconds, 1)) * time.Millisecond // Zero would mean the default.
	}
	return login, nil
}

// collect reads the options whose names start with "aws". Package config warns of any others.
func collect(s config.Settings) (options, error) {
	given := options{}
	for _, name := range s.JAASOptionNames() {
		if !strings.HasPrefix(strings.ToLower(name), "aws") {
			continue
		}
		wanted, known := forms[name]
		if !known {
			return nil, unknownOption(name)
		}
		if given[name] = strings.TrimSpace(s.JAASOption(name)); !wanted.pattern.MatchString(given[name]) {
			return nil, fmt.Errorf("%s must be %s", name, wanted.meaning)
		}
	}
	return given, nil
}

// unknownOption returns the error for an unknown option. It does not show the name, because after a stray quote the
// name may be the rest of a secret.
func unknownOption(name string) error {
	known := slices.Sorted(maps.Keys(forms))
	if i := slices.IndexFunc(known, func(option string) bool { return strings.EqualFold(option, name) }); i >= 0 {
		return fmt.Errorf("%s must be written in exactly that letter case", known[i])
	}
	return fmt.Errorf("an option that starts with aws is none of %s", strings.Join(known, ", "))
}

func (o options) check() error {
	for _, pair := range needs {
		if o[pair[0]] != "" && o[pair[1]] == "" {
			return fmt.Errorf("%s needs %s", pair[0], pair[1])
		}
	}
	switch {
	case o[regionProvider] != "":
		return fmt.Errorf("%s names Java code, which klink cannot run: set AWS_REGION in its place", regionProvider)
	case o[profileName] != "" && o[roleARN] != "": // Java logs in as the profile, and as the role if that fails.
		return fmt.Errorf("%s and %s name two identities: remove one, or put role_arn in the profile",
			profileName, roleARN)
	case o.is(defaultProviders, "false") && o[profileName]+o[roleARN] == "":
		return fmt.Errorf("%s=false leaves no credentials: set %s or %s", defaultProviders, profileName, roleARN)
	}
	return nil
}

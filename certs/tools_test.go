package certs_test

import (
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/certs"
)

// Passwords of the files below.
const (
	storePassword = "store-secret"
	keyPassword   = "key-secret"
)

// byOpenSSL makes a root, a middle CA under it, and identities under that.
const byOpenSSL = `
ec='-newkey ec -pkeyopt ec_paramgen_curve:P-256'
new() { name=$1; shift; openssl req -x509 -nodes -subj /CN=$name -keyout $name.key -out $name.crt "$@"; }
new root $ec
new middle $ec -CA root.crt -CAkey root.key
new negative $ec -set_serial -5
under='-CA middle.crt -CAkey middle.key -addext basicConstraints=CA:FALSE'
new ec $ec $under
new rsa -newkey rsa:2048 $under
new ed -newkey ed25519 $under
cat ec.crt middle.crt > ec.chain
cat root.crt negative.crt middle.crt > mixed.pem

key='-in ec.key -passout pass:key-secret'
old='-provider default -provider legacy'
openssl rsa -in rsa.key -traditional -out pkcs1.key
openssl ecparam -name prime256v1 -out sec1.key && openssl ec -in ec.key >> sec1.key
openssl pkcs8 -topk8 -nocrypt -in ec.key -outform DER -out key.der
openssl x509 -in ec.crt -outform DER -out crt.der
openssl pkcs8 -topk8 $key -out pbes2.key
openssl pkcs8 -topk8 $key -outform DER -out pbes2.der
openssl pkcs8 -topk8 $key -v2 des3 -v2prf hmacWithSHA1 -out pbes2-des3.key
openssl pkcs8 -topk8 $key -v2 aes128 -v2prf hmacWithSHA512 -out pbes2-sha512.key
openssl pkcs8 -topk8 $key -v1 PBE-SHA1-3DES -out pbe-3des.key
openssl pkcs8 -topk8 $key -v1 PBE-SHA1-RC2-128 $old -out pbe-rc2.key
openssl ec $key -aes256 -out dek-aes.key
openssl ec $key -des3 -out dek-des3.key
openssl pkcs8 -topk8 $key -v2 camellia256 -out camellia.key
openssl pkcs8 -topk8 $key -scrypt -out scrypt.key
openssl pkcs8 -topk8 $key -v1 PBE-MD5-DES $old -out md5.key
openssl ec $key -camellia256 -out dek-camellia.key
for v1 in MD5-RC2-64 SHA1-DES SHA1-RC2-64 SHA1-RC4-128 SHA1-RC4-40 SHA1-2DES SHA1-RC2-40; do
	openssl pkcs8 -topk8 $key -v1 PBE-$v1 $old -out old-$v1.key
done
for v2 in des rc2 rc2-40-cbc rc2-64-cbc bf cast; do openssl pkcs8 -topk8 $key -v2 $v2 $old -out old-$v2.key; done
for prf in MD5 SHA512-256; do openssl pkcs8 -topk8 $key -v2 aes128 -v2prf hmacWith$prf -out old-$prf.key; done
for dek in des des-ede-cbc aes192 rc2 rc2-40-cbc rc2-64-cbc bf cast; do
	openssl ec $old $key -$dek -out old-dek-$dek.key
done

bundle='-nocrl -certfile root.crt -certfile middle.crt'
openssl crl2pkcs7 $bundle -out pkcs7.pem
openssl crl2pkcs7 $bundle -outform DER -out pkcs7.der
openssl crl2pkcs7 -nocrl -certfile ec.chain -out chain.p7b
openssl cms -sign -stream -nodetach -in root.crt -signer middle.crt -inkey middle.key \
	-certfile root.crt -outform PEM -out streamed.cms
rules() { out=$1; shift; openssl x509 -in root.crt -trustout -out $out "$@"; }
rules no-rules.pem
rules alias.pem -setalias ours
rules any.pem -addtrust anyExtendedKeyUsage
rules servers.pem -addtrust serverAuth -addreject emailProtection -setalias ours
rules not-servers.pem -addreject serverAuth
rules email.pem -addtrust emailProtection
rules rejected.pem -addtrust serverAuth -addreject anyExtendedKeyUsage

openssl dsaparam -genkey -out DSA.key 1024
openssl dsa -in DSA.key -out DSA.traditional
openssl genpkey -algorithm RSA-PSS -pkeyopt rsa_keygen_bits:1024 -out RSA-PSS.key
for type in Ed448 X25519; do openssl genpkey -algorithm $type -out $type.key; done
for curve in secp256k1 brainpoolP256r1; do
	openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:$curve -out $curve.key
done
openssl ec -in secp256k1.key -outform DER -out secp256k1.der
openssl ec -in ec.key -param_enc explicit -out explicit.key
openssl pkcs12 -export -nocerts -inkey Ed448.key -passout pass:store-secret -out Ed448.p12

p12() { out=$1; shift; openssl pkcs12 -export -in ec.chain -inkey ec.key -passout pass:store-secret -out $out "$@"; }
p12 modern.p12
p12 legacy.p12 -legacy
p12 quick.p12 -iter 1
p12 quick-legacy.p12 -iter 1 -legacy -passout pass:
p12 sha512.p12 -macalg sha512
p12 bare.p12 -keypbe NONE -certpbe NONE
p12 rc4.p12 -legacy -keypbe PBE-SHA1-RC4-128 -certpbe PBE-MD5-DES -macalg md5
p12 widened.p12 -legacy -passout pass:pÃ¤ss
p12 nomac.p12 -nomac
p12 camellia.p12 -certpbe camellia-256-cbc
p12 empty.p12 -passout pass:
p12 empty-legacy.p12 -legacy -passout pass:
p12 unicode.p12 -passout pass:pä€ß
p12 unicode-legacy.p12 -legacy -passout pass:pä€ß
openssl pkcs12 -export -in rsa.crt -inkey rsa.key -certfile middle.crt -passout pass:store-secret -out rsa.p12
openssl pkcs12 -export -nokeys -in root.crt -passout pass:store-secret -out nokeys.p12
openssl pkcs12 -in modern.p12 -passin pass:store-secret -nodes -out dumped.pem
`

// byKeytool imports each CA before any key.
const byKeytool = `
kt() { keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt "$@"; }
trust() { kt -importcert -alias $1 -file $1.crt -keystore $2 -storetype $3 -storepass store-secret; }
from() { kt -importkeystore -srckeystore $1 -srcstorepass store-secret -deststorepass store-secret "${@:2}"; }
trust root trust.jks JKS
cp trust.jks keys.jks
trust negative trust.jks JKS
from trust.jks -destkeystore trust.p12 -deststoretype PKCS12
cp trust.p12 one.p12
from modern.p12 -destkeystore one.p12 -srcalias 1 -destalias first
cp one.p12 two.p12
from rsa.p12 -destkeystore two.p12 -srcalias 1 -destalias second
from two.p12 -destkeystore java8.p12 -deststoretype PKCS12 -J-Dkeystore.pkcs12.legacy
from modern.p12 -destkeystore keys.jks -srcalias 1 -destkeypass key-secret
trust root keys.jceks JCEKS
kt -genseckey -alias secret -keyalg AES -keysize 128 -keystore keys.jceks -storetype JCEKS \
	-storepass store-secret -keypass key-secret
from modern.p12 -destkeystore keys.jceks -deststoretype JCEKS -srcalias 1 -destkeypass key-secret
cat > Stores.java <<'END'
import java.io.*;
import java.security.*;

class Stores {
	public static void main(String[] args) throws Exception {
		char[] old = "store-secret".toCharArray();
		KeyStore from = KeyStore.getInstance(new File("modern.p12"), old);
		// Java takes a password of one zero as a password of no bytes, which is what Windows uses.
		String[][] stores = {{"windows.p12", "PKCS12", "\0"}, {"cyrillic.jks", "JKS", "пароль🔑"}};
		for (String[] store : stores) {
			KeyStore to = KeyStore.getInstance(store[1]);
			to.load(null, null);
			to.setKeyEntry("ec", from.getKey("1", old), store[2].toCharArray(), from.getCertificateChain("1"));
			try (OutputStream out = new FileOutputStream(store[0])) {
				to.store(out, store[2].toCharArray());
			}
		}
	}
}
END
LC_ALL=C.UTF-8 java -XX:TieredStopAtLevel=1 -Dkeystore.pkcs12.legacy Stores.java
LC_ALL=C.UTF-8 kt -importcert -file root.crt -keystore latin.jks -storetype JKS -storepass pässwört
`

// toolFiles has the files that tools have written, by name.
type toolFiles map[string][]byte

var (
	openSSLFiles = sync.OnceValues(func() (toolFiles, error) { return run(nil, byOpenSSL) })
	keytoolFiles = sync.OnceValues(func() (toolFiles, error) {
		inputs, err := openSSLFiles()
		if err != nil {
			return nil, err
		}
		return run(inputs, byKeytool)
	})
)

func run(inputs toolFiles, script string) (toolFiles, error) {
	dir, err := os.MkdirTemp("", "stores")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for name, data := range inputs {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return nil, err
		}
	}
	command := exec.Command("bash", "-ec", script)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	entries, err := os.ReadDir(dir)
	files := toolFiles{}
	for i := 0; err == nil && i < len(entries); i++ {
		files[entries[i].Name()], err = os.ReadFile(filepath.Join(dir, entries[i].Name()))
	}
	return files, err
}

func madeBy(tb testing.TB, files func() (toolFiles, error), tools ...string) toolFiles {
	for _, tool := range append(tools, "bash", "openssl") {
		if _, err := exec.LookPath(tool); err != nil {
			require.NotEqual(tb, "true", os.Getenv("CI"), "CI needs %s", tool)
			tb.Skipf("%s is not installed", tool)
		}
	}
	all, err := files()
	require.NoError(tb, err)
	return all
}

func withOpenSSL(tb testing.TB) toolFiles { return madeBy(tb, openSSLFiles) }

func withKeytool(tb testing.TB) toolFiles {
	if testing.Short() {
		tb.Skip("keytool starts a JVM")
	}
	return madeBy(tb, keytoolFiles, "keytool", "javac")
}

func (m toolFiles) source(name, password string) certs.Source {
	return certs.Source{Content: m[name], Password: password}
}

// pool trusts the named PEM files.
func (m toolFiles) pool(t *testing.T, names ...string) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, name := range names {
		require.True(t, pool.AppendCertsFromPEM(m[name]))
	}
	return pool
}

func load(t *testing.T, settings certs.Config) *certs.Material {
	t.Helper()
	stores, err := certs.Open(settings)
	require.NoError(t, err)
	material, err := stores.Current()
	require.NoError(t, err)
	return material
}

// refusal returns the message, after checking its Field and that it shows no secret.
func refusal(t *testing.T, settings certs.Config, setting string) string {
	t.Helper()
	_, err := certs.Open(settings)
	var failure *certs.SourceError
	require.ErrorAs(t, err, &failure)
	require.Equal(t, setting, failure.Field, err.Error())
	require.NotContains(t, fmt.Sprintf("%v %+v %#v", err, err, err), "-secret")
	return err.Error()
}

// chainsOf gives the common names along each identity's chain.
func chainsOf(t *testing.T, material *certs.Material) (chains [][]string) {
	for _, identity := range material.Identities {
		var names []string
		for _, der := range identity.Certificate {
			certificate, err := x509.ParseCertificate(der)
			require.NoError(t, err)
			names = append(names, certificate.Subject.CommonName)
		}
		chains = append(chains, names)
	}
	return chains
}

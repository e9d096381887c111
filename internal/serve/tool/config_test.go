package tool

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

func TestAConfigKeepsOnlyWhatIsKnownToBeHarmless(t *testing.T) {
	const harmless = "brokerName=broker-a\nlistenPort=10911\nauthenticationEnabled=true\ndiskRatio=0.75\nnamesrvAddr=\n"
	const secrets = `initAuthenticationUser={"username":"u","password":"p"}
innerClientAuthenticationCredentials={"accessKey":"u",
"secretKey":"p"}
metricsGrpcExporterHeader=Authorization:Bearer abc
socksProxyConfig={"0.0.0.0/0":{"password":"p"}}
secretKey=12345678
keyStorePassword=123456
somethingNew=hunter2
aHVudGVyMjE=
`
	reply := WithoutSecrets(&remoting.Command{Body: []byte(secrets + harmless)})
	require.Equal(t, harmless+"settingsHiddenByGantry=9\n", string(reply.Body))
}

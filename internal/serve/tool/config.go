package tool

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/remoting"
)

var (
	// plainValue cannot hold a secret.
	plainValue = regexp.MustCompile(`^(true|false)$`)
	// number is one only under a secretName.
	number     = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	secretName = regexp.MustCompile(`(?i)secret|pass|pwd|credential|token|key|auth|user|pin$`)
	// settingName keeps out the further lines of a value, which a server does not escape.
	settingName = regexp.MustCompile(`^[a-z][A-Za-z\d]{0,79}$`)
)

// publicTexts are the settings of brokers and name servers whose text is known to be no secret.
var publicTexts = strings.Fields(`
	bindAddress brokerClusterName brokerIP1 brokerIP2 brokerName brokerRole configBlackList configManagerVersion configStorePath
	controllerAddr dLegerGroup dLegerPeers dLegerSelfId defaultMessageRequestMode deleteWhen flushDiskType haMasterAddress kvConfigPath
	messageDelayLevel metricsExporterType msgTraceTopicName namesrvAddr productEnvName regionId rocketmqHome storePathCommitLog
	storePathRootDir storeType`)

// WithoutSecrets leaves in a server's config only what is known to be harmless. A server returns every line of
// its config file, whatever the name, so a list of what to hide could never be whole.
func WithoutSecrets(reply *remoting.Command) *remoting.Command {
	if len(reply.Body) == 0 {
		return reply
	}
	var kept []byte
	hidden := 0
	for line := range strings.Lines(string(reply.Body)) {
		name, value, isSetting := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		harmless := slices.Contains(publicTexts, name) || plainValue.MatchString(value) || number.MatchString(value) && !secretName.MatchString(name)
		if isSetting && harmless && settingName.MatchString(name) {
			kept = fmt.Appendf(kept, "%s=%s\n", name, value)
		} else {
			hidden++
		}
	}
	reply.Body = fmt.Appendf(kept, "settingsHiddenByGantry=%d\n", hidden)
	return reply
}

//go:build deploy

package deploy

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
)

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	unit, dir := read(t, "deploy/gantry.service"), t.TempDir()
	unit = strings.Replace(unit, find(t, unit, `^ExecStart=(\S*)`), harness.Program("gantry-node"), 1)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "gantry.service"), []byte(unit), 0o644))
	// A key that it does not know is only a line of output.
	require.NotContains(t, shell(t, dir, "systemd-analyze verify ./gantry.service"), "gantry.service")
}

func TestComposeAcceptsItsFile(t *testing.T) {
	t.Parallel()
	require.Empty(t, shell(t, root, "docker-compose -f deploy/compose.yaml config --quiet"))
}

func TestTheDockerfileBuildsItsEntryPointFromItsContext(t *testing.T) {
	t.Parallel()
	dockerfile, context, stage := read(t, "Dockerfile"), t.TempDir(), t.TempDir()
	for _, kept := range regexp.MustCompile(`(?m)^!(.*)`).FindAllStringSubmatch(read(t, ".dockerignore"), -1) {
		shell(t, root, fmt.Sprintf("cp -R %q %q", kept[1], context))
	}
	// The command's absolute paths become those of a directory that stands in for the stage.
	build := regexp.MustCompile(`([ =])/`).ReplaceAllString(find(t, dockerfile, `^RUN (.*)`), "${1}"+stage+"/")
	shell(t, context, "VERSION=v1.2.3 COMMIT=abc; "+build)
	program := filepath.Join(stage, find(t, dockerfile, `^COPY --from=build (\S+) /$`), fromImage(t).program)
	require.Equal(t, "gantry-node v1.2.3 (commit abc)\n", shell(t, "", program+" --version"))
}

func TestKubernetesAcceptsTheManifestAsRestricted(t *testing.T) {
	t.Parallel()
	dir := makeSecrets(t, "Kubernetes")
	kubectl := fmt.Sprintf("kubectl --server %s --insecure-skip-tls-verify --token test --cache-dir cache --warnings-as-errors ", startAPIServer(t, dir))
	manifest, err := filepath.Abs(filepath.Join(root, "deploy/kubernetes.yaml"))
	require.NoError(t, err)
	shell(t, dir, kubectl+"label namespace default pod-security.kubernetes.io/warn=restricted")
	shell(t, dir, kubectl+strings.TrimPrefix(documented(t, "Kubernetes", "kubectl create secret"), "kubectl"))
	require.Equal(t, 3, strings.Count(shell(t, dir, kubectl+"apply --validate=strict -f "+manifest), " created"))
	secret := shell(t, dir, kubectl+"get secret "+find(t, read(t, "deploy/kubernetes.yaml"), `secretName: (\w+)`)+" -o yaml")
	require.Contains(t, secret, "gantry-2-peer-key.pem")
	require.NotContains(t, secret, "ca-key.pem")
}

// startAPIServer returns its URL. Any key will do for signing tokens, so it takes one of the secrets.
func startAPIServer(t *testing.T, dir string) string {
	t.Helper()
	store, address := "http://"+harness.FreeAddress(t), harness.FreeAddress(t)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tokens"), []byte("test,test,1,system:masters\n"), 0o600))
	for name, args := range map[string]string{
		"etcd": fmt.Sprintf("--listen-client-urls %s --advertise-client-urls %[1]s --listen-peer-urls http://%s", store, harness.FreeAddress(t)),
		"kube-apiserver": fmt.Sprintf(`--etcd-servers %s --bind-address 127.0.0.1 --secure-port %d --advertise-address 10.0.0.1 --cert-dir certs
			--token-auth-file tokens --service-cluster-ip-range 10.96.0.0/24 --service-account-issuer test
			--service-account-key-file secrets/gantry-0.pem --service-account-signing-key-file secrets/gantry-0-key.pem
			--authorization-mode RBAC`, store, port(t, address)),
	} {
		cmd, log := exec.Command(name, strings.Fields(args)...), filepath.Join(dir, name+".log")
		cmd.Dir = dir
		harness.LogOnFailure(t, log)
		harness.StartProcess(t, cmd, log)
	}
	url := "https://" + address
	require.Eventually(t, func() bool { return statusOf(url+"/readyz") == http.StatusOK }, 4*harness.Patience, poll)
	return url
}

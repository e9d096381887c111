package cluster_test

import (
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

var (
	operator   = auth.Credentials{AccessKey: "ops", SecretKey: "hush-operator"}
	billingApp = auth.Credentials{AccessKey: "billing-app", SecretKey: "hush-billing"}
)

const accounts = `accounts:
  - {accessKey: ops, secretKey: hush-operator, admin: true}
  - {accessKey: billing-app, secretKey: hush-billing, topicPerms: [orders=SUB], groupPerms: [billing=SUB]}
`

// lockedCluster has accounts, topic orders, and groups billing and payroll.
type lockedCluster struct {
	*harness.Cluster
	aclFile, operatorFile string
}

func startLocked(t *testing.T, size int) lockedCluster {
	t.Helper()
	dir := t.TempDir()
	c := lockedCluster{aclFile: filepath.Join(dir, "acl.yml"), operatorFile: filepath.Join(dir, "ops.yml")}
	require.NoError(t, os.WriteFile(c.aclFile, []byte(accounts), 0o600))
	require.NoError(t, os.WriteFile(c.operatorFile, []byte("accessKey: ops\nsecretKey: hush-operator\n"), 0o600))
	c.Cluster = harness.StartCluster(t, size, "--acl-file", c.aclFile, "--log-level", "debug")
	c.asOperator("topic", "create", "orders", "--queues", "1").OK()
	for _, group := range []string{"billing", "payroll"} {
		c.asOperator("offset", "set", group, "orders", "7").OK()
	}
	return c
}

func (c lockedCluster) asOperator(args ...string) harness.Output {
	return c.Ctl(append(args, "--credentials", c.operatorFile)...)
}

// fetch makes an HTTP request, with header lines such as "Host: name".
func fetch(t *testing.T, n *harness.Node, as auth.Credentials, pattern string, headers ...string) (int, string) {
	t.Helper()
	method, path, _ := strings.Cut(pattern, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, n.URL(path), strings.NewReader("{}"))
	require.NoError(t, err)
	if as.AccessKey != "" {
		request.SetBasicAuth(as.AccessKey, string(as.SecretKey))
	}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func statusOf(t *testing.T, n *harness.Node, as auth.Credentials, pattern string, headers ...string) int {
	t.Helper()
	status, _ := fetch(t, n, as, pattern, headers...)
	return status
}

func TestEveryNodeChecksSignaturesAndPermissionsBeforeItForwards(t *testing.T) {
	t.Parallel()
	c := startLocked(t, 3)
	wrong := auth.Credentials{AccessKey: "ops", SecretKey: "a guess"}
	for i, n := range c.Nodes {
		client, offset := n.Dial(), int64(10+i)
		for _, refused := range []*remoting.Command{
			harness.CommitRequest("billing", "orders", 0, 99),
			wrong.Sign(harness.CommitRequest("billing", "orders", 0, 99)),
			billingApp.Sign(harness.CommitRequest("payroll", "orders", 0, 99)),
			billingApp.Sign(harness.Request(remoting.CloneGroupOffset, "srcGroup", "payroll", "destGroup", "billing", "offline", true)),
			operator.Sign(harness.Request(25)),
		} {
			require.Equal(t, remoting.NoPermission, client.Call(refused).Code)
		}
		n.AwaitLog(`that needs SUB on group`)
		_, scrape := fetch(t, n, operator, "GET /metrics")
		require.Regexp(t, `(?m)^gantry_\w+\{reason="forbidden",surface="remoting"\} 3$`, scrape)
		require.Regexp(t, `(?m)^gantry_\w+\{reason="unauthenticated",surface="remoting"\} 2$`, scrape)

		consumer := n.Dial()
		consumer.Succeed(billingApp.Sign(harness.CommitRequest("billing", "orders", 0, offset)))
		require.Equal(t, "7", consumer.Succeed(operator.Sign(harness.QueryRequest("payroll", "orders", 0))).Fields.Get("offset"))
	}

	tool := c.Nodes[0].Dial()
	tool.Succeed(operator.Sign(harness.Request(remoting.GetClusterInfo)))
	tool.Succeed(operator.Sign(harness.CommitRequest("payroll", "orders", 0, 3)))
	var history api.History
	c.asOperator("history", "-o", "json").Decode(&history)
	require.Equal(t, "tool-commit", history.Records[0].Kind)
	for _, record := range history.Records {
		require.Equal(t, "ops", record.Actor, record.Kind)
	}
}

func TestEveryHTTPRouteNeedsAnAccountAndMostAnAdmin(t *testing.T) {
	t.Parallel()
	c := startLocked(t, 1)
	n, nobody := c.Nodes[0], auth.Credentials{}
	for template, methods := range newAPIContract(t, n).Paths {
		for method := range methods {
			pattern := strings.ToUpper(method) + " " + strings.NewReplacer("{group}", "payroll", "{topic}", "salaries", "{id}", "1").Replace(template)
			require.Equal(t, http.StatusUnauthorized, statusOf(t, n, nobody, pattern), pattern)
			require.Equal(t, http.StatusUnauthorized, statusOf(t, n, auth.Credentials{AccessKey: "ops"}, pattern), pattern)
			if !strings.HasPrefix(pattern, "GET /v1/cluster") {
				require.Equal(t, http.StatusForbidden, statusOf(t, n, billingApp, pattern), pattern)
			}
		}
	}
	require.Equal(t, http.StatusOK, statusOf(t, n, billingApp, "GET /v1/groups/billing"))
	require.Equal(t, http.StatusConflict, statusOf(t, n, billingApp, "GET /v1/topics/orders/message?queue=0&offset=0"), "it has SUB, and there is no broker")
	for _, open := range []string{"GET /healthz", "GET /readyz", "GET /"} {
		require.Equal(t, http.StatusOK, statusOf(t, n, nobody, open))
	}
	require.Equal(t, http.StatusUnauthorized, statusOf(t, n, nobody, "GET /metrics"))
	var scrape string
	awaitValue(t, true, func() bool {
		_, scrape = fetch(t, n, billingApp, "GET /metrics")
		return strings.Contains(scrape, `group="billing"`)
	})
	require.NotContains(t, scrape, "payroll")

	anonymous := c.Ctl("group", "list")
	require.Equal(t, 1, anonymous.Code)
	require.Contains(t, anonymous.Stderr, "--credentials")
}

func TestAccountsFollowTheirFileAndSecretsStayInIt(t *testing.T) {
	t.Parallel()
	c := startLocked(t, 1)
	n := c.Nodes[0]
	client := n.Dial()
	query := func(as auth.Credentials) remoting.Code {
		return client.Call(as.Sign(harness.QueryRequest("billing", "orders", 0))).Code
	}
	require.NoError(t, os.WriteFile(c.aclFile, []byte(accounts+"  - {accessKey: x, secretKey: *hush-broken}\n"), 0o600))
	n.AwaitLog("not valid YAML")
	require.Equal(t, remoting.Success, query(billingApp))

	require.NoError(t, os.WriteFile(c.aclFile, []byte(strings.Replace(accounts, "hush-billing", "hush-rotated", 1)), 0o600))
	awaitValue(t, remoting.NoPermission, func() remoting.Code { return query(billingApp) })
	require.Equal(t, remoting.Success, query(auth.Credentials{AccessKey: "billing-app", SecretKey: "hush-rotated"}))
	require.Equal(t, remoting.NoPermission, query(auth.Credentials{AccessKey: "hush-rotated", SecretKey: "billing-app"}), "swapped by mistake")

	c.asOperator("backup", "save", filepath.Join(c.Dir, "backup")).OK()
	_, scrape := fetch(t, n, operator, "GET /metrics")
	require.NotContains(t, scrape, "hush-")
	require.NoError(t, filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); !entry.IsDir() {
			require.Zero(t, bytes.Count(data, []byte("hush-")), "%s holds a secret", path)
		}
		return nil
	}))
}

func TestAWebPageCannotUseItsVisitorsBrowserEvenWithoutAccounts(t *testing.T) {
	t.Parallel()
	n, nobody := harness.StartCluster(t, 1, "--http-hosts", "gantry.test").Nodes[0], auth.Credentials{}
	for _, path := range []string{"GET /v1/backup", "GET /metrics", "GET /", "POST /v1/undo"} {
		require.Equal(t, http.StatusForbidden, statusOf(t, n, nobody, path, "Host: rebound.test:9878"), path)
	}
	for _, host := range []string{"Gantry.test:80", "localhost", "[::1]:9878"} {
		require.Equal(t, http.StatusOK, statusOf(t, n, nobody, "GET /v1/cluster", "Host: "+host), host)
	}
	require.Equal(t, http.StatusOK, statusOf(t, n, nobody, "GET /readyz", "Host: probe.test"))
	for _, header := range []string{"Origin: http://other.test", "Origin: null", "Sec-Fetch-Site: cross-site"} {
		require.Equal(t, http.StatusForbidden, statusOf(t, n, nobody, "POST /v1/undo", header), header)
	}
}

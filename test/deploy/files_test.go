//go:build deploy

package deploy

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// launch is how a deployment file would start one node.
type launch struct {
	program string
	env     map[string]string
	// files maps paths that the node sees to names in the secrets directory.
	files map[string]string
	// names are those that DNS gives its address.
	names []string
	// ports are those that the file opens, and probes the URLs that it asks, without a host.
	ports  []int
	probes []probe
}

type probe struct {
	Scheme, Path, Port string
	number             int
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(text)
}

func find(t *testing.T, text, pattern string) string {
	t.Helper()
	match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "nothing matches %s", pattern)
	return match[1]
}

func variables(text string) map[string]string {
	env := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^\s*(GANTRY_\w+)=(\S+)`).FindAllStringSubmatch(text, -1) {
		env[match[1]] = match[2]
	}
	return env
}

func port(t *testing.T, text string) (number int) {
	t.Helper()
	_, err := fmt.Sscan(text[strings.LastIndex(text, ":")+1:], &number)
	require.NoError(t, err)
	return number
}

// underSystemd follows the instructions in gantry.env and docs/install.md.
func underSystemd(t *testing.T, _ []string) (nodes []launch) {
	t.Helper()
	unit, first := read(t, "deploy/gantry.service"), variables(read(t, "deploy/gantry.env"))
	require.Equal(t, "/var/lib/"+find(t, unit, `^StateDirectory=(.*)`), first["GANTRY_DATA_DIR"])
	dir := path.Dir(find(t, unit, `^EnvironmentFile=(.*)`))
	for _, id := range []string{"n1", "n2", "n3"} {
		n := launch{program: find(t, unit, `^ExecStart=(.*)`), env: map[string]string{}, files: map[string]string{}, names: []string{id + ".example.com"}}
		for name, value := range first {
			n.env[name] = strings.ReplaceAll(value, "n1", id)
		}
		n.env["GANTRY_PEERS"] = first["GANTRY_PEERS"]
		for _, name := range []string{"acl.yml", "ca.pem", id + ".pem", id + "-key.pem", id + "-peer.pem", id + "-peer-key.pem"} {
			n.files[path.Join(dir, name)] = name
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func fromImage(t *testing.T) launch {
	t.Helper()
	dockerfile := read(t, "Dockerfile")
	n := launch{program: find(t, dockerfile, `^ENTRYPOINT \["(.*)"\]`), env: variables(dockerfile), files: map[string]string{}}
	for _, exposed := range strings.Fields(find(t, dockerfile, `^EXPOSE (.*)`)) {
		n.ports = append(n.ports, port(t, exposed))
	}
	return n
}

func underCompose(t *testing.T, _ []string) (nodes []launch) {
	t.Helper()
	var compose struct {
		Services map[string]struct {
			Environment map[string]string
			Ports       []string
			Secrets     []struct{ Source, Target string }
		}
		Secrets map[string]struct{ File string }
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "deploy/compose.yaml")), &compose))
	for name, service := range compose.Services {
		n := fromImage(t)
		n.names = []string{name}
		maps.Copy(n.env, service.Environment)
		require.Contains(t, service.Ports, fmt.Sprint(n.env["GANTRY_ADVERTISE"], ":", port(t, n.env["GANTRY_LISTEN"])))
		require.Contains(t, service.Ports, fmt.Sprint(n.env["GANTRY_HTTP_ADVERTISE"], ":", port(t, n.env["GANTRY_HTTP_LISTEN"])))
		for _, secret := range service.Secrets {
			n.files["/run/secrets/"+secret.Target] = strings.TrimPrefix(compose.Secrets[secret.Source].File, "../secrets/")
		}
		nodes = append(nodes, n)
	}
	return nodes
}

type statefulSet struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		ServiceName string `yaml:"serviceName"`
		Replicas    int
		Template    struct {
			Spec struct{ Containers []container }
		}
	}
}

type container struct {
	Env []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   httpProbe `yaml:"startupProbe"`
	Liveness  httpProbe `yaml:"livenessProbe"`
	Readiness httpProbe `yaml:"readinessProbe"`
}

type httpProbe struct {
	Get probe `yaml:"httpGet"`
}

func underKubernetes(t *testing.T, secrets []string) (nodes []launch) {
	t.Helper()
	var set statefulSet
	for objects := yaml.NewDecoder(strings.NewReader(read(t, "deploy/kubernetes.yaml"))); set.Kind != "StatefulSet"; {
		require.NoError(t, objects.Decode(&set))
	}
	for i := range set.Spec.Replicas {
		nodes = append(nodes, set.pod(t, fmt.Sprint(set.Metadata.Name, "-", i), secrets))
	}
	return nodes
}

func (set statefulSet) pod(t *testing.T, name string, secrets []string) launch {
	t.Helper()
	n, c, host := fromImage(t), set.Spec.Template.Spec.Containers[0], name+"."+set.Spec.ServiceName
	n.names = []string{host + ".default.svc", host}
	fields := map[string]string{"metadata.name": name, "metadata.namespace": "default"}
	var defined []string // Kubernetes expands only the variables that come earlier in the list.
	for _, variable := range c.Env {
		n.env[variable.Name] = strings.NewReplacer(defined...).Replace(variable.Value) + fields[variable.From.Field.Path]
		defined = append(defined, "$("+variable.Name+")", n.env[variable.Name])
	}
	numbers := map[string]int{}
	for _, p := range c.Ports {
		n.ports, numbers[p.Name] = append(n.ports, p.Number), p.Number
	}
	for _, p := range []httpProbe{c.Startup, c.Liveness, c.Readiness} {
		p.Get.number = numbers[p.Get.Port]
		n.probes = append(n.probes, p.Get)
	}
	mounts := map[string]string{}
	for _, mount := range c.Mounts {
		mounts[mount.Name] = mount.Path
	}
	require.Equal(t, n.env["GANTRY_DATA_DIR"], mounts["data"])
	for _, secret := range secrets {
		if secret != "ops.yml" && secret != "ca-key.pem" {
			n.files[path.Join(mounts["secrets"], secret)] = secret
		}
	}
	return n
}

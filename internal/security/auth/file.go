package auth

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The files are walked by hand, and faults given by line alone: the YAML library's messages
// quote values, and a slip can put a secret anywhere.

// accountSet is one version of the ACL file.
type accountSet struct {
	byKey map[string]*Account
	// listsAddresses is set if the file has address lists, which Gantry does not honour.
	listsAddresses bool
}

var errorLine = regexp.MustCompile(`^yaml: (line \d+: )`)

func parseDocument(data []byte) (*yaml.Node, error) {
	var document, another yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	switch err := decoder.Decode(&document); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case err != nil:
		var line string
		if match := errorLine.FindStringSubmatch(err.Error()); match != nil {
			line = match[1]
		}
		return nil, errors.New(line + "it is not valid YAML; check the indentation, and quote values that start with a symbol")
	case !errors.Is(decoder.Decode(&another), io.EOF):
		return nil, errors.New("it holds more than one YAML document")
	default:
		return document.Content[0], nil
	}
}

func fault(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", at.Line, fmt.Sprintf(format, args...))
}

// mapping holds the keys of a YAML mapping that have a value, and the first fault in reading them.
type mapping struct {
	node   *yaml.Node
	values map[string]*yaml.Node
	err    error
}

func readMapping(node *yaml.Node, keys ...string) *mapping {
	m := &mapping{node: node, values: map[string]*yaml.Node{}}
	if node.Kind != yaml.MappingNode {
		m.err = fault(node, "expected the keys %s", strings.Join(keys, ", "))
		return m
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], cmp.Or(pair[1].Alias, pair[1])
		switch {
		case !slices.Contains(keys, key.Value):
			m.note(fault(key, "unknown key; the keys here are %s", strings.Join(keys, ", ")))
		case seen[key.Value]:
			m.note(fault(key, "%s is given twice", key.Value))
		case value.Tag != "!!null":
			m.values[key.Value] = value
		}
		seen[key.Value] = true
	}
	return m
}

func (m *mapping) note(err error) { m.err = cmp.Or(m.err, err) }

func (m *mapping) text(key string) string {
	value := m.values[key]
	if value == nil {
		return ""
	}
	if value.Kind != yaml.ScalarNode {
		m.note(fault(value, "%s must be a single value", key))
	}
	return value.Value
}

// filled reports whether a key has a value or a list that is not empty.
func (m *mapping) filled(key string) bool {
	value := m.values[key]
	return value != nil && (value.Value != "" || len(value.Content) > 0)
}

func (m *mapping) list(key string) []*yaml.Node {
	value := m.values[key]
	if value == nil {
		return nil
	}
	if value.Kind != yaml.SequenceNode {
		m.note(fault(value, "%s must be a list", key))
		return nil
	}
	return value.Content
}

func (m *mapping) credentials() Credentials {
	c := Credentials{AccessKey: m.text("accessKey"), SecretKey: Secret(m.text("secretKey"))}
	switch {
	case c.AccessKey == "" || c.SecretKey == "":
		m.note(fault(m.node, "an account needs both accessKey and secretKey"))
	case strings.Contains(c.AccessKey, ":") || len(c.AccessKey) > 128:
		m.note(fault(m.values["accessKey"], "accessKey must have at most 128 bytes, and no colon"))
	}
	return c
}

func (m *mapping) perm(at *yaml.Node, text string) Perm {
	switch strings.ReplaceAll(text, " ", "") {
	case "PUB":
		return Pub
	case "SUB":
		return Sub
	case "PUB|SUB", "SUB|PUB":
		return Pub | Sub
	case "DENY", "":
	default:
		m.note(fault(at, "a permission must be DENY, PUB, SUB or PUB|SUB"))
	}
	return 0
}

func (m *mapping) perms(key string) map[string]Perm {
	perms := map[string]Perm{}
	for _, item := range m.list(key) {
		name, perm, _ := strings.Cut(item.Value, "=")
		name = strings.TrimSpace(name)
		if _, repeated := perms[name]; repeated || name == "" || perm == "" || strings.Contains(name, "*") {
			m.note(fault(item, "each of %s must be NAME=PERMISSION, with no name twice and no wildcard", key))
		}
		perms[name] = m.perm(item, perm)
	}
	return perms
}

func parseAccounts(data []byte) (*accountSet, error) {
	root, err := parseDocument(data)
	if err != nil {
		return nil, err
	}
	file := readMapping(root, "accounts", "globalWhiteRemoteAddresses", "dataVersion")
	set := &accountSet{byKey: map[string]*Account{}, listsAddresses: file.filled("globalWhiteRemoteAddresses")}
	for _, item := range file.list("accounts") {
		m := readMapping(item, "accessKey", "secretKey", "admin", "defaultTopicPerm", "defaultGroupPerm", "topicPerms", "groupPerms", "whiteRemoteAddress")
		account := &Account{
			Credentials: m.credentials(), topics: m.perms("topicPerms"), groups: m.perms("groupPerms"),
			defaultTopic: m.perm(m.values["defaultTopicPerm"], m.text("defaultTopicPerm")),
			defaultGroup: m.perm(m.values["defaultGroupPerm"], m.text("defaultGroupPerm")),
		}
		if admin := m.values["admin"]; admin != nil && admin.Decode(&account.Admin) != nil {
			m.note(fault(admin, "admin must be true or false"))
		}
		if set.byKey[account.AccessKey] != nil {
			m.note(fault(item, "an earlier account has this accessKey"))
		}
		set.byKey[account.AccessKey], set.listsAddresses = account, set.listsAddresses || m.filled("whiteRemoteAddress")
		file.note(m.err)
	}
	if len(set.byKey) == 0 {
		file.note(errors.New("it has no accounts"))
	}
	return set, file.err
}

// ReadCredentials reads a Signer's file once.
func ReadCredentials(path string) (Credentials, error) {
	signer, err := NewSigner(path)
	if err != nil {
		return Credentials{}, err
	}
	return *signer.file.Current(), nil
}

func parseCredentials(data []byte) (Credentials, error) {
	root, err := parseDocument(data)
	if err != nil {
		return Credentials{}, err
	}
	m := readMapping(root, "accessKey", "secretKey")
	return m.credentials(), m.err
}

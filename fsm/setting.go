package fsm

import (
	"cmp"
	"iter"
	"strings"
)

const maxSettingLength = 64 << 10

// Setting is an entry of the name server's key-value table.
type Setting struct {
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
	Value     string `json:"value"`
}

func compareSettings(a, b Setting) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Key, b.Key))
}

// Setting returns the value under a key.
func (s *State) Setting(namespace, key string) (string, bool) {
	setting, ok := s.settings.Get(Setting{Namespace: namespace, Key: key})
	return setting.Value, ok
}

// Settings yields a namespace's entries by key.
func (s *State) Settings(namespace string) iter.Seq[Setting] {
	return s.settings.span(Setting{Namespace: namespace}, func(e Setting) bool { return e.Namespace == namespace })
}

// PutSetting stores a setting, or removes it.
type PutSetting struct {
	Audit   Audit   `json:"audit"`
	Setting Setting `json:"setting"`
	Remove  bool    `json:"remove,omitempty"`
}

func (PutSetting) kind() kind { return kindPutSetting }
func (PutSetting) level() int { return 1 }

// Validate implements Command.
func (c PutSetting) Validate() error {
	if size := len(c.Setting.Value); size > maxSettingLength {
		return Invalid("value", "has %d bytes; the limit is %d", size, maxSettingLength)
	}
	return cmp.Or(CheckText("namespace", c.Setting.Namespace), CheckText("key", c.Setting.Key))
}

func (c PutSetting) apply(s *State) Result { return s.applyConfig(c, c.Audit, ChangeOptions{}) }

func (c PutSetting) plan(s *State) (Change, Result) {
	change := Change{Kind: ChangeSetting}
	change.setSetting(s, c.Setting.Namespace, c.Setting.Key, presentIf(!c.Remove, c.Setting.Value))
	return change, Result{}
}

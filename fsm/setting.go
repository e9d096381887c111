package fsm

import (
	"cmp"
	"iter"
	"strings"
)

const (
	maxSettingLength  = 64 << 10
	foundSettingLevel = 3
)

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
	// Found is recorded as the old value, in place of the state's.
	Found *FoundSetting `json:"found,omitempty"`
}

// FoundSetting is what a real server held, which anybody may have changed without Gantry.
type FoundSetting struct {
	// Value is nil if it held none.
	Value *string `json:"value,omitempty"`
}

func (PutSetting) kind() kind { return kindPutSetting }

func (c PutSetting) level() int {
	if c.Found != nil {
		return foundSettingLevel
	}
	return 1
}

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
	if e, after := c.Setting, presentIf(!c.Remove, c.Setting.Value); c.Found == nil {
		change.setSetting(s, e.Namespace, e.Key, after)
	} else {
		change.Settings = appendIfChanged(nil, e.Namespace, e.Key, c.Found.Value, after)
	}
	return change, Result{}
}

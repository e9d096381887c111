package ctl

import (
	"maps"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// settingFlags put only what was typed in a request, so that the other settings stay.
type settingFlags struct {
	*pflag.FlagSet
	fills []func()
}

// optional defines a flag with one of the set's methods, such as Int32.
func optional[T any](s *settingFlags, field **T, define func(name string, value T, usage string) *T, name, usage string) {
	var zero T
	value := define(name, zero, usage)
	s.whenGiven(name, func() { *field = value })
}

func (s *settingFlags) whenGiven(name string, fill func()) {
	s.fills = append(s.fills, func() {
		if s.Changed(name) {
			fill()
		}
	})
}

func (s *settingFlags) fill() {
	for _, fill := range s.fills {
		fill()
	}
}

func (s *settingFlags) addAttributes(field *map[string]string) {
	set := s.StringToString("attribute", nil, "set a RocketMQ 5 attribute, as KEY=VALUE")
	removed := s.StringSlice("remove-attribute", nil, "remove the attribute with this key")
	s.fills = append(s.fills, func() {
		*field = map[string]string{}
		maps.Copy(*field, *set)
		for _, key := range *removed {
			(*field)["-"+key] = ""
		}
	})
}

func (s *settingFlags) addQuiet(millis **int64) {
	quiet := s.Duration("quiet-for", 35*time.Second, "how long the closed queues must get no message, from 1s to 1h; it must outlast producers' route refresh")
	s.whenGiven("quiet-for", func() { *millis = new(quiet.Milliseconds()) })
}

func addRemapFlag(command *cobra.Command, consent *bool) {
	command.Flags().BoolVar(consent, "remap-keys", false, "consent to an ordered topic's keys going to other queues, where they can overtake")
}

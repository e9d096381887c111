package fsm

import "fmt"

// Level returns the highest level that every member is known to have.
func (s *State) Level() int { return s.meta.Level }

// RaiseLevel allows the commands up to a level. It never lowers the level.
type RaiseLevel struct {
	Level int `json:"level"`
}

func (RaiseLevel) kind() kind { return kindRaiseLevel }
func (RaiseLevel) level() int { return 0 }

// Validate implements Command.
func (c RaiseLevel) Validate() error { return checkLevel(c.Level) }

func (c RaiseLevel) apply(s *State) Result {
	s.meta.Level = max(s.meta.Level, c.Level)
	return Result{}
}

func checkLevel(level int) error {
	if level > Level {
		return fmt.Errorf("command level %d: %w", level, ErrNewerFormat)
	}
	return nil
}

package ctl

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/fsm"
)

// checkFlags goes through the command line again, since pflag keeps only a flag's last value.
// A list adds up, a map adds up by key, and any other flag may have one value.
func checkFlags(flags *pflag.FlagSet, commandLine []string) error {
	again := pflag.NewFlagSet("", pflag.ContinueOnError)
	again.AddFlagSet(flags)
	given := map[string]string{}
	once := func(name, value string) error {
		if first, repeated := given[name]; repeated && first != value {
			return fmt.Errorf("--%s is given twice, as %q and as %q; it takes one value", name, first, value)
		}
		given[name] = value
		return nil
	}
	return again.ParseAll(commandLine, func(flag *pflag.Flag, value string) error {
		switch kind := flag.Value.Type(); {
		case value == "": // An unset shell variable would widen a change to every topic, or switch a plan's check off.
			return fmt.Errorf("--%s is empty", flag.Name)
		case strings.HasSuffix(kind, "Slice"), strings.HasSuffix(kind, "Array"):
			return nil
		case !strings.HasPrefix(kind, "stringTo"):
			return once(flag.Name, value)
		}
		for pair := range strings.SplitSeq(value, ",") {
			if key, text, isPair := strings.Cut(pair, "="); isPair {
				if err := once(flag.Name+" "+key, text); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// readAsTyped makes a flag take its value as people write it.
func readAsTyped(flag *pflag.Flag) {
	switch kind := flag.Value.Type(); {
	case kind == "duration":
		flag.Value = rewritten{flag.Value, inHours}
	case strings.Contains(kind, "int") && strings.HasSuffix(kind, "Slice"):
		flag.Value = rewritten{flag.Value, spellOut}
	case strings.Contains(kind, "int"):
		flag.Value = rewritten{flag.Value, decimal}
	default:
		return
	}
	if flag.DefValue == "0s" || flag.DefValue == "[]" { // pflag hides these defaults only for its own types.
		flag.DefValue = ""
	}
}

// rewritten puts a value in pflag's form.
type rewritten struct {
	pflag.Value
	rewrite func(string) (string, error)
}

func (r rewritten) Set(text string) error {
	text, err := r.rewrite(strings.TrimSpace(text))
	if err != nil {
		return err
	}
	return r.Value.Set(text)
}

func inHours(text string) (string, error) {
	duration, err := parseDuration(text)
	return duration.String(), err
}

var (
	decimalNumber = regexp.MustCompile(`^([+-]?)0*(\d+)$`)
	numberRange   = regexp.MustCompile(`^(\d{1,9})(?:-|\.\.)(\d{1,9})$`)
)

// decimal keeps pflag from reading 010 as 8.
func decimal(text string) (string, error) {
	parts := decimalNumber.FindStringSubmatch(text)
	if parts == nil {
		return "", fmt.Errorf("%q is not a decimal number", text)
	}
	return parts[1] + parts[2], nil
}

// spellOut turns a list such as "0-2, 5" into 0,1,2,5.
func spellOut(list string) (string, error) {
	var numbers []string
	for _, item := range splitList(list) {
		ends := numberRange.FindStringSubmatch(item)
		if ends == nil {
			number, err := decimal(item)
			if err != nil {
				return "", fmt.Errorf("%w, or a range such as 0-3", err)
			}
			numbers = append(numbers, number)
			continue
		}
		first, _ := strconv.Atoi(ends[1]) // Nine digits fit.
		last, _ := strconv.Atoi(ends[2])
		if last < first || len(numbers)+last-first >= fsm.MaxQueues {
			return "", fmt.Errorf("the range %s must go upwards, and the list may have %d numbers", item, fsm.MaxQueues)
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, strconv.Itoa(n))
		}
	}
	if len(numbers) == 0 {
		return "", errors.New("it lists no number")
	}
	return strings.Join(numbers, ","), nil
}

// splitList takes commas, spaces, and the semicolons of RocketMQ's own lists.
func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

// topicsFlag is a --topic that may be repeated, or list several.
type topicsFlag []string

func addTopicsFlag(flags *pflag.FlagSet) *topicsFlag {
	var names []string
	flags.StringSliceVar(&names, "topic", nil, "these topics only; repeat it, or put commas between them")
	return (*topicsFlag)(&names)
}

// fields returns a request's topic and topics. One goes by itself, which every release takes.
func (f topicsFlag) fields() (topic string, topics []string) {
	for _, name := range f {
		topics = append(topics, strings.TrimSpace(name))
	}
	if len(topics) == 1 && topics[0] != "" {
		return topics[0], nil
	}
	return "", topics
}

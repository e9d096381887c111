package attach

import (
	"context"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// obstacleToUnlisted names the setting by which a broker cannot safely move consumers that it does
// not list, or is blank. started means that the group has offsets there.
func obstacleToUnlisted(settings rocketmq.Settings, runtime rocketmq.Runtime, a fsm.Ownership, config fsm.GroupConfig, started bool) string {
	pops := a.Owner == fsm.OwnerPOP
	switch {
	case !a.Unlisted && (!pops || !started && a.Direct == 0):
		return ""
	case !settings.ResetsOnServer:
		return fmt.Sprintf("broker %s has useServerSideResetOffset off, and so cannot move group %s, which pops or is behind a proxy", a.Broker, a.Group)
	case pops && config.Orderly && settings.PopsByKV && !runtime.Version55:
		return fmt.Sprintf("broker %s has popConsumerKVServiceEnable on, with which releases before 5.5.0 do not move a FIFO group such as %s safely", a.Broker, a.Group)
	default:
		return ""
	}
}

// VetMoves refuses those that a broker's settings make unsafe, and says what the others cannot promise.
func (rc Brokers) VetMoves(ctx context.Context, state *fsm.State, change fsm.Change) (warnings []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	var pushing []string
	asked := map[string]brokerRules{}
	for _, r := range change.Rows {
		a := state.Ownership(r.Broker, r.Group)
		if !a.Bypassed() && a.Owner != fsm.OwnerPOP {
			continue
		}
		rules, known := asked[r.Broker]
		if !known {
			rules = rc.rulesOf(ctx, r.Broker)
			asked[r.Broker] = rules
		}
		if !rules.answered { // The delivery asks again.
			continue
		}
		config := state.GroupOrDefaults(r.Broker, r.Group)
		if obstacle := obstacleToUnlisted(rules.Settings, rules.runtime, a, config, state.HasOffsets(r.RowKey)); obstacle != "" {
			return nil, admin.Refusal("%s; nothing was applied", obstacle)
		}
		switch {
		case a.Owner == fsm.OwnerPOP:
			warnings = append(warnings, popWarnings(config, rules.Settings)...)
		case a.Unlisted:
			warnings = append(warnings, "clients of group "+r.Group+" behind a proxy move at their next pull, and cannot be asked whether they have")
		case !rules.ResetsOnServer:
			pushing = append(pushing, r.Broker)
		}
	}
	if len(pushing) > 0 {
		warnings = append(warnings, words.Abridge(sorted.Set(pushing))+" moves direct consumers as 4.x does: push consumers pause for 10 s and repeat "+
			"what they had not committed in any queue of the topic, and pull consumers get the change only once they have stopped")
	}
	slices.Sort(warnings)
	return slices.Compact(warnings), nil
}

type brokerRules struct {
	rocketmq.Settings
	runtime  rocketmq.Runtime
	answered bool
}

func (rc Brokers) rulesOf(ctx context.Context, name string) (rules brokerRules) {
	master, err := rc.Master(ctx, name)
	if err == nil {
		rules.Settings, err = master.Settings(ctx)
	}
	if err == nil {
		rules.runtime, err = master.Identity(ctx)
	}
	rules.answered = err == nil
	return rules
}

func popWarnings(config fsm.GroupConfig, settings rocketmq.Settings) []string {
	warning := "group " + config.Name + " pops, so its messages in flight and its retries still come back, wherever it is moved to"
	if config.Orderly {
		warning = "group " + config.Name + " pops in order: if it runs, it is paused for a few seconds, and a message that is acknowledged later than that can undo the move in its queue"
	}
	if settings.PopsByKV {
		return []string{warning, "with popConsumerKVServiceEnable, the latest batch of each queue may be repeated"}
	}
	return []string{warning}
}

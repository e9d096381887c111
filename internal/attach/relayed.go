package attach

import (
	"context"
	"math"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/wait"
)

const methodRelayed cluster.Method[string, lineage.Report] = "attach-relayed"

const (
	// reportTimeout is how long a node that hangs can delay a new master's registration.
	reportTimeout = time.Second
	pruneInterval = time.Minute
)

// relayedReport is what all the nodes that answered have relayed to one broker name.
type relayedReport struct {
	deliveries []lineage.Delivery
	commits    map[fsm.QueueKey][]lineage.Commit
	// span is how far back every node remembers.
	span time.Duration
}

func (rc *Reconciler) serveRelayed(_ context.Context, name string) (lineage.Report, error) {
	return rc.Relayed.Report(rc.cfg.Node.Local().View(), name), nil
}

// collectRelayed does without a node that gives no answer. Its consumers may then repeat more.
func (rc *Reconciler) collectRelayed(ctx context.Context, name string) relayedReport {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	reports, _ := forEach(ctx, rc.cfg.Node.Members(), func(ctx context.Context, member cluster.Member) (lineage.Report, error) {
		if member.ID == rc.cfg.Node.Self().ID {
			return rc.serveRelayed(ctx, name)
		}
		report, _ := methodRelayed.Call(ctx, rc.cfg.Transport, member, name)
		return report, nil
	})
	all := relayedReport{commits: map[fsm.QueueKey][]lineage.Commit{}, span: math.MaxInt64}
	for _, report := range reports {
		all.span = min(all.span, report.Span)
		all.deliveries = append(all.deliveries, report.Deliveries...)
		for _, c := range report.Commits {
			all.commits[c.Key] = append(all.commits[c.Key], c)
		}
	}
	return all
}

func (rc *Reconciler) pruneRelayed(ctx context.Context) {
	for wait.Pause(ctx, pruneInterval) {
		if rc.cfg.Node.Leader() != "" { // Otherwise a topic may only seem to be gone.
			rc.Relayed.Prune(rc.cfg.Node.Local().View())
		}
	}
}

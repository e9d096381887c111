package attach

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/cluster"
)

const methodSync cluster.Method[syncRequest, map[string]Health] = "attach-sync"

// Health is how the leader's watch over one broker name is going.
type Health struct {
	LastPoll time.Time `json:"lastLook"`
	Problem  string    `json:"problem,omitempty"`
	// UnseenSlaves says, by address, why each could not be read.
	UnseenSlaves map[string]string `json:"unseenSlaves,omitempty"`
}

type syncRequest struct {
	Broker string        `json:"broker,omitempty"`
	Wait   time.Duration `json:"wait,omitempty"`
	// Manage is the caller's flag.
	Manage bool `json:"manage,omitempty"`
}

// Sync has the leader make a fresh round with one broker name, or with "" all, and waits
// that long for it. With no wait it only reports.
func (rc *Reconciler) Sync(ctx context.Context, name string, wait time.Duration) (map[string]Health, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+time.Second)
	defer cancel()
	node, request := rc.cfg.Node, syncRequest{Broker: name, Wait: wait, Manage: rc.cfg.Manage}
	members, leader := node.Members(), node.Leader()
	switch i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.ID == leader }); {
	case i < 0:
		return nil, errors.New("there is no leader")
	case leader == node.Self().ID:
		return rc.serveSync(ctx, request)
	default:
		return methodSync.Call(ctx, rc.cfg.Transport, members[i], request)
	}
}

// LocalHealth asks no other node, and so is empty unless this one leads.
func (rc *Reconciler) LocalHealth() map[string]Health {
	report := map[string]Health{}
	for name, w := range rc.published() {
		report[name] = w.currentHealth()
	}
	return report
}

func (rc *Reconciler) serveSync(ctx context.Context, request syncRequest) (map[string]Health, error) {
	ctx, cancel := context.WithTimeout(ctx, request.Wait)
	defer cancel()
	watchers := rc.published()
	if watchers == nil {
		return nil, errors.New("the leader has only just taken over")
	}
	rounds := map[string]<-chan struct{}{}
	for name, w := range watchers {
		if request.Wait > 0 && (request.Broker == "" || request.Broker == name) {
			rounds[name] = w.requestRound()
		}
	}
	report := map[string]Health{}
	for name, w := range watchers {
		late := rounds[name] != nil && !closedInTime(ctx, rounds[name])
		health := w.currentHealth()
		if late && health.Problem == "" {
			health.Problem = fmt.Sprintf("it was not read within %s", request.Wait)
		}
		if request.Manage && !rc.cfg.Manage && health.Problem == "" {
			health.Problem = "nothing is delivered while " + rc.cfg.Node.Self().ID + " leads, since it runs without --manage"
		}
		report[name] = health
	}
	return report, nil
}

func closedInTime(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

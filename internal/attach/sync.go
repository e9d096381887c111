package attach

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/cluster"
)

const methodSync cluster.Method[syncRequest, map[string]pollStatus] = "attach-sync"

// pollStatus is how the leader's watch over one broker name is going.
type pollStatus struct {
	LastPoll time.Time `json:"lastLook"`
	Problem  string    `json:"problem,omitempty"`
	// Hangs means that the master has left a request unanswered for seconds, though no poll may have failed yet.
	Hangs bool `json:"hangs,omitempty"`
	// UnseenSlaves says, by address, why each could not be read.
	UnseenSlaves map[string]string `json:"unseenSlaves,omitempty"`
	// Starts is for admin.BrokerHealth.
	Starts map[string][]int64 `json:"starts,omitempty"`
}

type syncRequest struct {
	Broker string        `json:"broker,omitempty"`
	Wait   time.Duration `json:"wait,omitempty"`
	Focus  *admin.Focus  `json:"focus,omitempty"`
	// Manage is the caller's flag.
	Manage bool `json:"manage,omitempty"`
}

// Poll has the leader make a fresh round with one broker name, or with "" all, and waits
// that long for it.
func (rc *Reconciler) Poll(ctx context.Context, name string, wait time.Duration) {
	_, _ = rc.askLeader(ctx, syncRequest{Broker: name, Wait: wait, Focus: &admin.Focus{}}) // Whatever it reports, the state has the answer.
}

// askLeader is Poll with a report on every broker name. With no wait it only reports.
func (rc *Reconciler) askLeader(ctx context.Context, request syncRequest) (map[string]pollStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, request.Wait+time.Second)
	defer cancel()
	node := rc.cfg.Node
	request.Manage = rc.cfg.Manage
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

// localStatus asks no other node, and so is empty unless this one leads.
func (rc *Reconciler) localStatus() map[string]pollStatus {
	report := map[string]pollStatus{}
	for name, w := range rc.published() {
		report[name] = w.status()
	}
	return report
}

func (rc *Reconciler) serveSync(ctx context.Context, request syncRequest) (map[string]pollStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, request.Wait)
	defer cancel()
	watchers := rc.published()
	if watchers == nil {
		return nil, errors.New("the leader has only just taken over")
	}
	rounds := map[string]<-chan struct{}{}
	for name, w := range watchers {
		if request.Wait > 0 && (request.Broker == "" || request.Broker == name) {
			rounds[name] = w.requestRound(request.Focus)
		}
	}
	report := map[string]pollStatus{}
	for name, w := range watchers {
		hangs := rc.Hangs(name)
		late := rounds[name] != nil && !hangs && !closedInTime(ctx, rounds[name])
		status := w.status()
		status.Hangs = hangs
		if request.Wait > 0 { // Who waits for a round wants only its outcome.
			status.Starts = nil
		}
		if hangs && rounds[name] != nil && status.Problem == "" {
			status.Problem = errHangs.Error()
		}
		if late && status.Problem == "" {
			status.Problem = fmt.Sprintf("it was not read within %s", request.Wait)
		}
		if request.Manage && !rc.cfg.Manage && status.Problem == "" {
			status.Problem = "nothing is delivered while " + rc.cfg.Node.Self().ID + " leads, since it runs without --manage"
		}
		report[name] = status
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

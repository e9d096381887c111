package attached_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

const billingsDead, billingsRetries = "%DLQ%billing", "%RETRY%billing"

// bury gives billing dead letters whose bodies are the numbers from first up to end. The odd ones are from refunds.
func (s orders) bury(first, end int) {
	s.master().PutGroup(fsm.NewGroupConfig("billing"))
	s.master().CreateTopic(billingsDead, 1)
	conn, err := remoting.Dial(s.t.Context(), s.master().Addr(), remoting.Options{})
	require.NoError(s.t, err)
	defer conn.Close()
	for n := first; n < end; n++ {
		send := harness.Request(remoting.SendMessage, "topic", billingsDead, "queueId", 0, "reconsumeTimes", 17,
			"properties", fmt.Sprintf("RETRY_TOPIC\x01%s\x02KEYS\x01k%d shared\x02", []string{"orders", "refunds"}[n%2], n))
		send.Body = []byte(strconv.Itoa(n))
		reply, err := conn.Call(s.t.Context(), send)
		require.NoError(s.t, err)
		require.Zero(s.t, reply.Code, reply.Remark)
	}
}

// retried counts how often each number is in billing's retry topic.
func (s orders) retried() (times map[string]int, total int) {
	times = map[string]int{}
	for _, m := range s.master().Messages(billingsRetries, 0) {
		times[m.Body]++
		total++
	}
	return times, total
}

func (s orders) redrive(flags ...string) api.Job {
	s.t.Helper()
	return *s.mustCtl(append([]string{"dlq", "redrive", "billing"}, flags...)...).Job
}

func (s orders) awaitSent(id uint64, atLeast int64) {
	s.t.Helper()
	s.Await("the job to get that far", func() bool {
		var job api.Job
		s.Reachable()[0].Get(fmt.Sprint("/v1/jobs/", id), &job)
		return job.Sent >= atLeast
	})
}

func TestOverlappingRedrivesSendEachLetterOnce(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.bury(0, 100)
	s.master().Expire(billingsDead, 0, 10)
	var plan api.Change
	s.Ctl("dlq", "redrive", "billing", "--topic", "orders", "--since", "1h", "--dry-run", "-o", "json").Decode(&plan)
	require.EqualValues(t, 45, plan.Job.Sent)
	s.bury(100, 110)
	require.EqualValues(t, 45, s.redrive("--topic", "orders", "--since", "1h", "--plan", plan.Plan).Sent, "the plan ends where it did")
	require.EqualValues(t, 1, s.redrive("--key", "k11").Sent)
	require.EqualValues(t, 0, s.redrive("--key", "k12").Sent)
	require.EqualValues(t, 0, s.redrive("--until", "1h").Sent)

	var list api.DeadLetters
	s.Ctl("dlq", "list", "billing", "--limit", "2", "-o", "json").Decode(&list)
	require.Equal(t, []any{int64(100), int64(54), int64(13), "refunds", true}, []any{*list.Held, *list.Waiting, list.Letters[0].Offset, list.Letters[0].OriginTopic, list.More})
	last := s.redrive()
	require.EqualValues(t, 54, last.Sent)
	require.EqualValues(t, 0, s.redrive().Sent)
	times, total := s.retried()
	require.Equal(t, []int{100, 100}, []int{len(times), total})
	require.Equal(t, new(int64), described(s.Scene, "billing").DeadLetters)
	require.EqualValues(t, 1, s.redrive("--key", "k12", "--again").Sent)
	require.Contains(t, s.Ctl("undo", fmt.Sprint(last.ID), "--yes").Stderr, "cannot be recalled")

	s.master().DeleteTopic(billingsDead)
	s.bury(200, 320)
	require.EqualValues(t, 120, s.redrive("--rate", "1000").Sent, "new letters at old offsets")
}

func TestARedriveSurvivesLeaderKillsAndACancel(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	const letters, kills, stepLetters = 1200, 2, 100
	s.bury(0, letters)
	job := s.redrive("--rate", "100", "--detach")
	require.Contains(t, s.Ctl("dlq", "redrive", "billing", "--yes").Stderr, "is still redriving")
	for kill := range int64(kills) {
		s.awaitSent(job.ID, 100*(kill+1))
		s.Leader().Kill()
		s.Leader()
		s.Start()
	}
	s.Ctl("job", "cancel", fmt.Sprint(job.ID), "-o", "json").Decode(&job)
	s.Ctl("job", "show", fmt.Sprint(job.ID), "--follow")
	_, before := s.retried()
	rest := s.redrive("--rate", "10000")
	times, total := s.retried()
	require.Len(t, times, letters)
	require.EqualValues(t, total-before, rest.Sent)
	require.LessOrEqual(t, total, letters+2*kills*stepLetters, "an election may depose one more leader")
}

func TestARedriveRepeatsWhatAFailoverMayHaveLost(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.bury(0, 300)
	s.master().CreateTopic(billingsRetries, 1)
	s.slave().SyncMetadata()
	s.AwaitPoll()
	hold := s.master().Intercept(simulator.Rule{Code: remoting.SendMessageBack, Skip: 150, Action: simulator.Hold})
	s.slave().PauseReplication()
	job := s.redrive("--rate", "10000", "--detach")
	<-hold.Caught()
	s.Broker().Failover()
	s.Ctl("job", "show", fmt.Sprint(job.ID), "--follow").OK()
	scene.AwaitValue(t, 300, func() int {
		times, _ := s.retried()
		return len(times)
	})
}

func TestARedriveIsRefusedForAGroupThatReadsNoRetries(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.bury(0, 3)
	s.Append(s.q, 1)
	c := s.joined("billing", s.Direct()) // It subscribes to orders alone, as a pull consumer does.
	require.Contains(t, s.Ctl("dlq", "redrive", "billing", "--yes", "--force").Stderr, "do not read topic "+billingsRetries)
	c.Read(s.q, 1)
	require.NoError(t, c.Leave(t.Context()))
	s.AwaitPoll()
	require.Contains(t, s.Ctl("dlq", "redrive", "billing", "--yes").Stderr, "has never read topic "+billingsRetries)
	require.EqualValues(t, 3, s.redrive("--force").Sent)
}

//go:build interop

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	rocketmq "github.com/apache/rocketmq-client-go/v2"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
)

const (
	sendTimeout  = 15 * time.Second
	replyTimeout = 3 * time.Second
)

// sender sends numbered messages, as ../java/Sender.java does. Each of its
// producers starts on first use: a broker can call one back only after a
// heartbeat, and one that knows no broker after a second sends none for 30 more.
type sender struct {
	settings settings

	mu            sync.Mutex // guards the rest, and lets one command run at a time
	plain         map[string]rocketmq.Producer
	transactional rocketmq.TransactionProducer
}

func (s *sender) run(verb string, args []string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch verb {
	case "send":
		first, err1 := strconv.Atoi(args[1])
		end, err2 := strconv.Atoi(args[2])
		if err := errors.Join(err1, err2); err != nil {
			return "", err
		}
		return s.send(args[0], first, end)
	case "request":
		return s.request(args[0])
	case "stop":
		return "", s.stop()
	default:
		return "", fmt.Errorf("unknown verb %s", verb)
	}
}

func (s *sender) send(how string, first, end int) (string, error) {
	var requests [][]*primitive.Message
	for n := first; n < end; n++ {
		if how != "batch" || n == first {
			requests = append(requests, nil)
		}
		last := &requests[len(requests)-1]
		*last = append(*last, s.message(n, how))
	}
	var brokers []string
	for _, messages := range requests {
		result, err := s.sendOne(how, messages)
		if err != nil {
			return "", err
		}
		if result.Status != primitive.SendOK {
			return "", fmt.Errorf("send status %d", result.Status)
		}
		brokers = append(brokers, result.MessageQueue.BrokerName)
	}
	return strings.Join(brokers, " "), nil
}

func (s *sender) sendOne(how string, messages []*primitive.Message) (*primitive.SendResult, error) {
	role, selector := "plain", producer.NewRoundRobinQueueSelector()
	switch how {
	case "committed", "rolled-back", "undecided":
		return s.transact(messages[0])
	case "ordered":
		role, selector = how, byNumber{}
	case "delayed":
		messages[0].WithDelayTimeLevel(1)
	}
	p, err := s.producer(role, producer.WithQueueSelector(selector))
	if err != nil {
		return nil, err
	}
	return p.SendSync(context.Background(), messages...)
}

func (s *sender) transact(m *primitive.Message) (*primitive.SendResult, error) {
	if s.transactional == nil {
		p, err := rocketmq.NewTransactionProducer(outcomes{}, s.options("transactional")...)
		if err == nil {
			err = p.Start()
		}
		if err != nil {
			return nil, err
		}
		s.transactional = p
	}
	result, err := s.transactional.SendMessageInTransaction(context.Background(), m)
	if err != nil {
		return nil, err
	}
	return result.SendResult, nil
}

func (s *sender) request(number string) (string, error) {
	n, err := strconv.Atoi(number)
	if err != nil {
		return "", err
	}
	p, err := s.producer("requester")
	if err != nil {
		return "", err
	}
	reply, err := p.Request(context.Background(), replyTimeout, s.message(n, "request"))
	if err != nil {
		return "", err
	}
	return string(reply.Body), nil
}

func (s *sender) producer(role string, options ...producer.Option) (rocketmq.Producer, error) {
	if p := s.plain[role]; p != nil {
		return p, nil
	}
	p, err := rocketmq.NewProducer(append(s.options(role), options...)...)
	if err != nil {
		return nil, err
	}
	if s.plain == nil {
		s.plain = map[string]rocketmq.Producer{}
	}
	s.plain[role] = p
	return p, p.Start()
}

func (s *sender) options(role string) []producer.Option {
	name := s.settings["name"] + "-" + role
	options := []producer.Option{
		producer.WithInstanceName(name), producer.WithGroupName(name), producer.WithNameServer(s.settings.nameServers()),
		producer.WithCredentials(s.settings.credentials()), producer.WithTls(s.settings["tls"] != ""),
	}
	if s.settings["defaultTimers"] == "" {
		options = append(options, producer.WithSendMsgTimeout(sendTimeout))
	}
	return options
}

func (s *sender) stop() (err error) {
	for _, p := range s.plain {
		err = errors.Join(err, p.Shutdown())
	}
	if s.transactional != nil {
		err = errors.Join(err, s.transactional.Shutdown())
	}
	s.plain, s.transactional = nil, nil
	return err
}

func (s *sender) message(n int, how string) *primitive.Message {
	text := strconv.Itoa(n)
	m := primitive.NewMessage(s.settings["topic"], []byte(text)).WithTag([]string{"even", "odd"}[n%2]).WithKeys([]string{text})
	m.WithProperty("n", text)
	m.WithProperty("how", how)
	return m
}

// byNumber deals messages to the queues in turn.
type byNumber struct{}

func (byNumber) Select(m *primitive.Message, queues []*primitive.MessageQueue, _ string) *primitive.MessageQueue {
	n, _ := strconv.Atoi(string(m.Body)) // The sender wrote it.
	return queues[n%len(queues)]
}

// outcomes ends each transaction as its message says. A check commits an undecided one.
type outcomes struct{}

func (o outcomes) ExecuteLocalTransaction(m *primitive.Message) primitive.LocalTransactionState {
	if m.GetProperty("how") == "undecided" {
		return primitive.UnkonwnState
	}
	return o.decide(m)
}

func (o outcomes) CheckLocalTransaction(m *primitive.MessageExt) primitive.LocalTransactionState {
	return o.decide(&m.Message)
}

func (outcomes) decide(m *primitive.Message) primitive.LocalTransactionState {
	if m.GetProperty("how") == "rolled-back" {
		return primitive.RollbackMessageState
	}
	return primitive.CommitMessageState
}

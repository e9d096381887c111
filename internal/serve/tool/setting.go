package tool

import (
	"errors"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// PutSetting serves PUT_KV_CONFIG.
func (s *Session) PutSetting(c *session.Call) (*remoting.Command, error) {
	value, ok := c.Fields.Lookup("value")
	if !ok {
		return nil, fsm.Invalid("value", "is missing")
	}
	return settled(s.Admin.PutSetting(c.Ctx, c.Actor(), c.Fields.Get("namespace"), c.Fields.Get("key"), &value))
}

// DeleteSetting serves DELETE_KV_CONFIG.
func (s *Session) DeleteSetting(c *session.Call) (*remoting.Command, error) {
	return settled(s.Admin.PutSetting(c.Ctx, c.Actor(), c.Fields.Get("namespace"), c.Fields.Get("key"), nil))
}

// WipeWritePerm serves WIPE_WRITE_PERM_OF_BROKER, on every name server.
func (s *Session) WipeWritePerm(c *session.Call) (*remoting.Command, error) {
	return s.setWritePerm(c, fsm.Wiped, "wipeTopicCount")
}

// AddWritePerm serves ADD_WRITE_PERM_OF_BROKER, on every name server.
func (s *Session) AddWritePerm(c *session.Call) (*remoting.Command, error) {
	return s.setWritePerm(c, fsm.Writable, "addTopicCount")
}

func (s *Session) setWritePerm(c *session.Call, value, countField string) (*remoting.Command, error) {
	outcome, err := s.Admin.PutBrokerSetting(c.Ctx, c.Actor(), fsm.BrokerSetting{Kind: fsm.WritePerm, Broker: c.Fields.Get("brokerName")}, &value)
	reply, err := settled(outcome, err)
	reply.Fields = remoting.Fields{wire.NumberField(countField, int64(outcome.Topics))}
	return reply, err
}

// SetRequestMode serves SET_MESSAGE_REQUEST_MODE.
func (s *Session) SetRequestMode(c *session.Call) (*remoting.Command, error) {
	asked := body.RequestMode{Mode: fsm.RequestMode{}.Name()}
	if err := wire.ReadBody(c.Request, &asked); err != nil {
		return nil, err
	}
	mode, err := fsm.NewRequestMode(asked.Mode, asked.SharedQueues)
	if err != nil {
		return nil, err
	}
	setting := fsm.BrokerSetting{Kind: fsm.ConsumeMode, Broker: s.Broker, Topic: asked.Topic, Group: asked.Group}
	return settled(s.Admin.PutBrokerSetting(c.Ctx, c.Actor(), setting, new(mode.String())))
}

// SetReadable serves an UPDATE_AND_GET_GROUP_FORBIDDEN that updates. To lift one topic, a broker lifts all of the group's.
func (s *Session) SetReadable(c *session.Call) (*remoting.Command, error) {
	now := body.GroupForbidden{Topic: c.Header.Topic("topic"), Group: c.Header.Group("group"), Readable: c.Header.Flag("readable")}
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	var value *string
	if !now.Readable {
		value = new(fsm.Forbidden)
	}
	setting := fsm.BrokerSetting{Kind: fsm.ForbiddenTopic, Broker: s.Broker, Topic: now.Topic, Group: now.Group}
	reply, err := settled(s.Admin.PutBrokerSetting(c.Ctx, c.Actor(), setting, value))
	if err == nil && reply.Code == remoting.Success {
		reply.Body, err = fastjson.Marshal(now)
	}
	return reply, err
}

// settled keeps the code of a real server's refusal.
func settled(outcome admin.SettingOutcome, err error) (*remoting.Command, error) {
	if refusal, ok := errors.AsType[*rocketmq.RefusalError](err); ok {
		return wire.Failure(refusal.Code, "%v", err), nil
	}
	return &remoting.Command{Code: remoting.Success, Remark: outcome.Warning}, err
}

package remoting

import "github.com/gantrymq/gantry/remoting/fastjson"

// MessageQueue names one queue of a topic. It is the usual object key in a body.
type MessageQueue struct {
	BrokerName string `json:"brokerName"`
	QueueID    int32  `json:"queueId"`
	Topic      string `json:"topic"`
}

// MarshalBody is [fastjson.Marshal].
func MarshalBody(v any) ([]byte, error) { return fastjson.Marshal(v) }

// UnmarshalBody is [fastjson.Unmarshal].
func UnmarshalBody(data []byte, v any) error { return fastjson.Unmarshal(data, v) }

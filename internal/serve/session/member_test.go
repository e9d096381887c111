package session

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

func TestACppClientsOrdinalsAreReadAsWords(t *testing.T) {
	beat, err := readHeartbeat(&remoting.Request{Command: remoting.Command{Body: []byte(`{"clientID":"c","consumerDataSet":[
		{"groupName":"a","consumeType":0,"messageModel":0,"consumeFromWhere":4},
		{"groupName":"b","consumeType":1,"messageModel":1,"consumeFromWhere":9}]}`)}})
	require.NoError(t, err)
	require.Equal(t, []body.Consumer{
		{Group: "a", ConsumeMode: body.ConsumeMode{ConsumeType: "CONSUME_ACTIVELY", MessageModel: "BROADCASTING", FromWhere: "CONSUME_FROM_FIRST_OFFSET"}},
		{Group: "b", ConsumeMode: body.ConsumeMode{ConsumeType: "CONSUME_PASSIVELY", MessageModel: "CLUSTERING", FromWhere: "9"}},
	}, beat.Consumers)
}

package attach

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/rocketmq"
)

func TestTheMasterIsWhoeverSaysSoWithTheLatestEpoch(t *testing.T) {
	says := func(address string, r role, epoch int64) candidate { return candidate{masterChoice{address, epoch}, r} }
	listed := func(address string) rocketmq.Listing { return rocketmq.Listing{Master: address} }
	disputed := rocketmq.Listing{Master: "b", Disputed: true}
	for name, c := range map[string]struct {
		candidates []candidate
		listing    rocketmq.Listing
		want       string
	}{
		"a promoted slave that is not listed yet": {[]candidate{says("a", silent, 0), says("b", master, 3)}, listed("a"), "b"},
		"the listed one has come back as a slave": {[]candidate{says("a", slave, 0), says("b", master, 3)}, listed("a"), "b"},
		"two claim it": {[]candidate{says("a", master, 2), says("b", master, 3)}, listed("a"), "b"},
		"a thawed one, while the incumbent is away": {[]candidate{says("b", master, 1), says("a", silent, 0)}, disputed, "a"},
		"a rebuilt one that all name servers list":  {[]candidate{says("b", master, 1), says("a", silent, 0)}, listed("b"), "b"},
		"the listed one will not say":               {[]candidate{says("b", secretive, 2), says("a", slave, 0)}, listed("b"), "b"},
		"an unlisted one will not say":              {[]candidate{says("a", silent, 0), says("b", secretive, 2)}, listed("a"), "a"},
		"only slaves are left":                      {[]candidate{says("a", slave, 0), says("b", slave, 0)}, listed("a"), ""},
	} {
		require.Equal(t, c.want, elect(c.candidates, c.listing, masterChoice{"a", 2}).address, name)
	}
}

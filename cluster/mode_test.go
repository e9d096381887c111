package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheModeChangesOnlyWhenEveryMemberAsksForIt(t *testing.T) {
	managed, standalone := Mode{Attached: true, Manage: true}, Mode{}
	before := Agreement{Mode: managed, Epoch: 1}
	asking := func(m Mode) *NodeStatus { return &NodeStatus{Mode: &m, Agreement: before} }
	after := Agreement{Mode: standalone, Epoch: 2}
	for name, c := range map[string]struct {
		other     *NodeStatus
		want      Agreement
		unanimous bool
	}{
		"agrees":                  {asking(standalone), after, true},
		"differs":                 {asking(managed), before, false},
		"has another balancer":    {asking(Mode{Balancer: "b:1"}), before, false},
		"is down":                 {nil, before, false},
		"is too old to say":       {&NodeStatus{}, before, false},
		"saw an agreement missed": {&NodeStatus{Mode: &managed, Agreement: after}, after, false},
	} {
		got, unanimous := nextAgreement(before, standalone, []*NodeStatus{asking(standalone), asking(standalone), c.other})
		require.Equal(t, c.want, got, "the third member %s", name)
		require.Equal(t, c.unanimous, unanimous, "the third member %s", name)
	}
}

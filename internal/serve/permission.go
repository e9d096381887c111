package serve

import "github.com/gantrymq/gantry/internal/security/auth"

// permission is a rule, with its words for docs/compatibility.md.
type permission struct {
	check auth.Rule
	note  string
}

var (
	anyAccount       = &permission{auth.AnyAccount, "Nothing more"}
	adminOnly        = &permission{auth.AdminOnly, "`admin`"}
	maySend          = &permission{auth.MaySend, "Topic `PUB`"}
	mayRead          = &permission{auth.OnTopic(auth.Sub), "Topic `SUB`"}
	mayUseTopic      = &permission{auth.OnTopic(auth.Pub | auth.Sub), "Topic `PUB` or `SUB`"}
	mayConsume       = &permission{auth.MayConsume, groupAndTopic}
	mayJoin          = &permission{auth.MayJoin, groupAndTopic}
	mayLock          = &permission{auth.MayLock, groupAndTopic}
	mayCheckFilter   = &permission{auth.MayCheckFilter, groupAndTopic}
	mayPop           = &permission{auth.MayPop, groupAndTopic}
	mayAckBatch      = &permission{auth.MayAckBatch, groupAndTopic}
	mayBeAssigned    = &permission{auth.MayBeAssigned, groupAndTopic}
	maySubscribeLite = &permission{auth.MaySubscribeLite, groupAndTopic}
	mayLeave         = &permission{auth.MayLeave, groupOnly}
)

const groupOnly, groupAndTopic = "Group `SUB`", "Group and topic `SUB`"

// onGroup takes the header field that names the group.
func onGroup(field string) *permission { return &permission{auth.OnGroup(field), groupOnly} }

func onProgress(groupField string) *permission {
	return &permission{auth.OnProgress(groupField), "Group `SUB`, topic `PUB` or `SUB`"}
}

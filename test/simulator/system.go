package simulator

import (
	"slices"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/body"
)

// systemTopics returns the table of a broker that has just been installed.
func (r *Replica) systemTopics() topicTable {
	table := topicTable{version: body.DataVersion{UnixMillis: r.nowMillis()}, configs: map[string]fsm.TopicConfig{}, mappings: map[string]mapping{}}
	add := func(name string, queues, perm int32) {
		topic := fsm.NewTopicConfig(name, queues)
		topic.Perm = perm
		table.configs[name] = topic
	}
	const usual = permRead | permWrite
	add("SELF_TEST_TOPIC", 1, usual)
	add("BenchmarkTest", 1024, usual)
	add("OFFSET_MOVED_EVENT", 1, usual)
	add("SCHEDULE_TOPIC_XXXX", 18, usual)
	add(ClusterName, 16, usual|permInherit)
	add(ClusterName+"_REPLY_TOPIC", 1, usual)
	add(r.cfg.Name, 1, usual|permInherit)
	if !r.cfg.NoAutoCreateTopic {
		add("TBW102", 8, usual|permInherit)
	}
	if r.version == V5 {
		add("rmq_sys_REVIVE_LOG_"+ClusterName, 8, usual)
		add("rmq_sys_SYNC_BROKER_MEMBER_"+r.cfg.Name, 1, permInherit)
		add("RMQ_SYS_TRANS_HALF_TOPIC", 1, usual)
		add("RMQ_SYS_TRANS_OP_HALF_TOPIC", 1, usual)
	}
	return table
}

func (r *Replica) isSystemTopic(name string) bool {
	return strings.HasPrefix(name, "rmq_sys_") || strings.HasPrefix(name, "RMQ_SYS_") || slices.Contains([]string{
		"SELF_TEST_TOPIC", "BenchmarkTest", "OFFSET_MOVED_EVENT", "SCHEDULE_TOPIC_XXXX", "TBW102",
		ClusterName, ClusterName + "_REPLY_TOPIC", r.cfg.Name,
	}, name)
}

var systemGroupNames = []string{
	"TOOLS_CONSUMER", "FILTERSRV_CONSUMER", "SELF_TEST_C_GROUP",
	"CID_ONS-HTTP-PROXY", "CID_ONSAPI_PULL", "CID_ONSAPI_PERMISSION", "CID_ONSAPI_OWNER",
}

// systemGroups returns the table of a broker that has just been installed.
func (r *Replica) systemGroups() groupTable {
	table := groupTable{version: body.DataVersion{UnixMillis: r.nowMillis()}, configs: map[string]fsm.GroupConfig{}}
	for _, name := range slices.Concat(systemGroupNames, byVersion(r.version, nil, []string{"CID_RMQ_SYS_TRANS"})) {
		table.configs[name] = fsm.NewGroupConfig(name)
	}
	return table
}

func isSystemGroup(name string) bool {
	return strings.HasPrefix(name, "CID_RMQ_SYS_") || slices.Contains(systemGroupNames, name)
}

package simulator

import (
	"maps"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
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
		for _, name := range []string{"TRANS_HALF", "TRANS_OP_HALF", "ROCKSDB_TRANS_HALF", "ROCKSDB_TRANS_OP_HALF"} {
			add("RMQ_SYS_"+name+"_TOPIC", 1, usual)
		}
		if !r.cfg.NoTimerWheel {
			add("rmq_sys_wheel_timer", 1, usual)
		}
	}
	return table
}

// reservedNames has those of the broker's own topics, and of some that it may yet create.
func (r *Replica) reservedNames() []string {
	names := slices.AppendSeq([]string{
		"TBW102", "RMQ_SYS_TRACE_TOPIC", "RMQ_SYS_TRANS_HALF_TOPIC", "RMQ_SYS_TRANS_OP_HALF_TOPIC", "TRANS_CHECK_MAX_TIME_TOPIC",
	}, maps.Keys(r.systemTopics().configs))
	if r.version == V5 {
		names = append(names, "CHECKPOINT_TOPIC")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *Replica) isSystemTopic(name string) bool {
	return strings.HasPrefix(name, "rmq_sys_") || slices.Contains(r.reserved, name)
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

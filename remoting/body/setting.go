package body

// RequestMode is the request of SET_MESSAGE_REQUEST_MODE.
type RequestMode struct {
	Topic        string `json:"topic"`
	Group        string `json:"consumerGroup"`
	Mode         string `json:"mode"`
	SharedQueues int32  `json:"popShareQueueNum"`
}

// RequestModes is the reply of GET_ALL_MESSAGE_REQUEST_MODE, by topic and then group.
type RequestModes struct {
	Topics map[string]map[string]RequestMode `json:"messageRequestModeMap"`
}

// GroupForbidden is the reply of UPDATE_AND_GET_GROUP_FORBIDDEN.
type GroupForbidden struct {
	Topic    string `json:"topic"`
	Group    string `json:"group"`
	Readable bool   `json:"readable"`
}

// ForbiddenTable is the part of GET_ALL_SUBSCRIPTIONGROUP_CONFIG's reply that has the permissions
// which groups lack, by group and then topic.
type ForbiddenTable struct {
	Groups map[string]map[string]int32 `json:"forbiddenTable"`
}

// User is the reply of AUTH_GET_USER, without its password. That of AUTH_LIST_USER is a list of them.
type User struct {
	Name   string `json:"username"`
	Type   string `json:"userType,omitempty"`
	Status string `json:"userStatus,omitempty"`
}

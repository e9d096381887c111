package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/drift"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
)

const (
	readTimeout = 5 * time.Second
	// changeTimeout is a little over a write's own, whose failure says more.
	changeTimeout = cluster.WriteTimeout + 2*time.Second
	longTimeout   = 45 * time.Second
	// bulkTimeout is for what grows with the tables.
	bulkTimeout = 5 * time.Minute
)

// route is one operation of the API. docs/openapi.json is made from these.
type route struct {
	pattern string
	summary string
	// parameters are the only ones allowed in the query: a misspelt dryRun must not
	// apply a change.
	parameters []string
	// A blank media type means JSON of that Go type, or with a nil type no body.
	requestMedia, replyMedia string
	request, reply           reflect.Type

	timeout time.Duration
	serve   func(http.ResponseWriter, request) error
}

const (
	mediaBinary = "application/octet-stream"
	mediaForm   = "multipart/form-data"
)

func routes() []route {
	return slices.Concat(clusterRoutes(), tableRoutes(), offsetRoutes(), messageRoutes(), brokerRoutes(), fileRoutes())
}

func clusterRoutes() []route {
	return []route{
		plain("GET /v1/cluster", "Every member's status", readTimeout, func(r request) (api.Cluster, error) {
			withHash, err := r.flag("hash")
			if err != nil {
				return api.Cluster{}, err
			}
			return r.service.ClusterStatus(r.Context(), withHash), nil
		}, "hash"),
		plain("GET /v1/cluster/leader", "The leader, as a majority confirms it", readTimeout, func(r request) (api.Leader, error) {
			return r.service.Leader(r.Context())
		}),
		change("POST /v1/cluster/leader", "Move the leader; no id means any other voter", longTimeout, (*admin.Service).MoveLeader),
		change("POST /v1/members", "Add a member", longTimeout, (*admin.Service).AddMember),
		change("POST /v1/members/replace", "Replace a dead or wiped member", longTimeout, (*admin.Service).ReplaceMember),
		change("POST /v1/members/drain", "Take a member out of the routes, then stop it", longTimeout, (*admin.Service).DrainMember),
		plain("DELETE /v1/members/{id}", "Remove a member", longTimeout, func(r request) (api.Membership, error) {
			return r.service.RemoveMember(r.Context(), r.actor(), r.PathValue("id"))
		}),
	}
}

func tableRoutes() []route {
	return []route{
		plain("GET /v1/topics", "List topics", readTimeout, func(r request) (api.Topics, error) { return r.service.Topics(r.Context()) }),
		change("POST /v1/topics", "Create a topic", changeTimeout, (*admin.Service).CreateTopic),
		plain("GET /v1/topics/{topic}", "A topic's settings, queues and groups", readTimeout, func(r request) (api.TopicDescription, error) {
			return r.service.DescribeTopic(r.Context(), r.PathValue("topic"))
		}),
		change("POST /v1/topics/update", "Change a topic's settings or its number of queues", longTimeout, (*admin.Service).UpdateTopic),
		withOptions("DELETE /v1/topics/{topic}", "Delete a topic and the offsets on it", longTimeout, func(r request, options api.ChangeOptions) (api.DeletedTopic, error) {
			return r.service.DeleteTopic(r.Context(), r.actor(), options, r.query("broker"), r.PathValue("topic"))
		}, "broker"),
		change("POST /v1/groups", "Create a group", longTimeout, (*admin.Service).CreateGroup),
		change("POST /v1/groups/update", "Change a group's settings", longTimeout, (*admin.Service).UpdateGroup),
		change("POST /v1/groups/delete", "Delete a group, and if asked its offsets and its own topics", longTimeout, (*admin.Service).DeleteGroup),
		plain("GET /v1/groups", "List groups, sorted by name, or worst first by lagSeconds, lag or deadLetters", readTimeout, func(r request) (api.Groups, error) {
			return r.service.Groups(r.Context(), cmp.Or(r.query("sort"), "name"))
		}, "sort"),
		plain("GET /v1/groups/{group}", "A group's members, stored offsets and lag", readTimeout, func(r request) (api.Group, error) {
			return r.service.DescribeGroup(r.Context(), r.PathValue("group"))
		}),
		plain("GET /v1/groups/{group}/status", "Ask a group's clients for their offsets", readTimeout, func(r request) (api.ConsumerStatus, error) {
			return r.service.ConsumerStatus(r.Context(), admin.StatusQuery{Group: r.PathValue("group"), Topic: r.query("topic"), ClientID: r.query("client")})
		}, "topic", "client"),
		plain("GET /v1/groups/{group}/progress", "A group's past positions and lag, from this node's checkpoints; by default the last hour's", longTimeout, func(r request) (api.Timeline, error) {
			return r.service.Timeline(r.Context(), r.PathValue("group"), r.query("span"))
		}, "span"),
		plain("GET /v1/groups/{group}/doctor", "Find out why a group is stuck", longTimeout, diagnosing(func(r request, after time.Duration) (api.Diagnosis, error) {
			return r.service.Diagnose(r.Context(), r.PathValue("group"), after)
		}), "blockedAfter"),
		change("POST /v1/groups/pause", "Stop a group from fetching messages", longTimeout, (*admin.Service).Pause),
		change("POST /v1/groups/resume", "Let a paused group go on", longTimeout, (*admin.Service).Resume),
		change("POST /v1/groups/handover", "Start a job that stops one group, and lets another go on from there", longTimeout, (*admin.Service).Handover),
		plain("GET /v1/doctor", "Examine every group", longTimeout, diagnosing(func(r request, after time.Duration) (api.Checkup, error) {
			return r.service.DiagnoseAll(r.Context(), after)
		}), "blockedAfter"),
	}
}

func offsetRoutes() []route {
	return []route{
		change("POST /v1/offsets/clone", "Clone a group's offsets, settings and retries", longTimeout, (*admin.Service).Clone),
		change("POST /v1/offsets/reset", "Reset a group's offsets", longTimeout, (*admin.Service).Reset),
		change("POST /v1/offsets/restore", "Put a group where it stood at a time", longTimeout, (*admin.Service).Restore),
		plain("GET /v1/history", "List recorded changes, newest first; partial matches parts of names, and sources adds the clones from a group", readTimeout, history,
			"group", "topic", "partial", "sources", "kind", "actor", "since", "until", "limit"),
		plain("GET /v1/history/{id}", "One change, with its values before and after", readTimeout, recordedChange),
		change("POST /v1/undo", "Undo a change", bulkTimeout, (*admin.Service).Undo),
	}
}

// messagePattern may hold a whole decompressed body in memory.
const messagePattern = "GET /v1/topics/{topic}/message"

func messageRoutes() []route {
	return []route{
		plain(messagePattern, "Read one message, without moving any group", changeTimeout, showMessage, "broker", "queue", "offset"),
		change("POST /v1/offsets/skip", "Park a queue's next message in a group's dead letters, and move past it", longTimeout, (*admin.Service).Skip),
		plain("GET /v1/dead-letters", "The groups that have dead letters", changeTimeout, func(r request) (api.DeadLetterGroups, error) {
			return r.service.DeadLetterGroups(r.Context())
		}),
		plain("GET /v1/groups/{group}/dead-letters", "A group's dead letters, oldest first", bulkTimeout, deadLetters, "broker", "topic", "key", "since", "until", "all", "limit"),
		change("POST /v1/dead-letters/redrive", "Start a job that sends a group's dead letters to it again", bulkTimeout, (*admin.Service).Redrive),
		plain("GET /v1/jobs", "List jobs, newest first", readTimeout, func(r request) (api.Jobs, error) { return r.service.Jobs(r.Context()) }),
		plain("GET /v1/jobs/{id}", "One job, with its progress", readTimeout, showJob),
		change("POST /v1/jobs/cancel", "End a job after its present step", changeTimeout, (*admin.Service).CancelJob),
	}
}

func brokerRoutes() []route {
	return []route{
		plain("GET /v1/brokers", "The attached brokers, and the changes that have yet to reach them", readTimeout, func(r request) (api.Brokers, error) {
			return r.service.Brokers(r.Context())
		}),
		change("POST /v1/brokers/add", "Start a job that gives a broker name the topics and groups of another", bulkTimeout, (*admin.Service).AddBroker),
		change("POST /v1/brokers/drain", "Start a job that ends once a broker name is safe to stop", bulkTimeout, (*admin.Service).DrainBroker),
		change("POST /v1/brokers/forget", "Drop a broker name that has been retired", bulkTimeout, (*admin.Service).ForgetBroker),
		plain("GET /v1/drift", "Where masters and slaves differ from Gantry", longTimeout, func(r request) (api.Drift, error) {
			return r.service.Drift(r.Context(), drift.Selection{Broker: r.query("broker"), Group: r.query("group"), Topic: r.query("topic")})
		}, "broker", "group", "topic"),
		change("POST /v1/drift/repair", "Make the brokers match Gantry", bulkTimeout, (*admin.Service).RepairDrift),
		change("POST /v1/drift/accept", "Make Gantry match the masters", bulkTimeout, (*admin.Service).AcceptDrift),
	}
}

// plain is a route whose operation reads the request itself.
func plain[Reply any](pattern, summary string, timeout time.Duration, operation func(request) (Reply, error), parameters ...string) route {
	return route{
		pattern: pattern, summary: summary, parameters: parameters, reply: reflect.TypeFor[Reply](), timeout: timeout,
		serve: func(w http.ResponseWriter, r request) error {
			reply, err := operation(r)
			if err == nil {
				writeJSON(w, http.StatusOK, reply)
			}
			return err
		},
	}
}

// change is a route whose JSON body is the argument of an operation.
func change[Body, Reply any](pattern, summary string, timeout time.Duration, operation func(*admin.Service, context.Context, admin.Actor, Body) (Reply, error)) route {
	r := plain(pattern, summary, timeout, func(r request) (reply Reply, _ error) {
		body, err := readJSON[Body](r)
		if err != nil {
			return reply, err
		}
		return operation(r.service, r.Context(), r.actor(), body)
	})
	r.request = reflect.TypeFor[Body]()
	return r
}

// upload is a change whose body is a file.
func upload(pattern, summary, media string, operation func(request, api.ChangeOptions) (api.Change, error), parameters ...string) route {
	return taking(media, withOptions(pattern, summary, bulkTimeout, operation, parameters...))
}

// withOptions is a change whose options are in the query.
func withOptions[Reply any](pattern, summary string, timeout time.Duration, operation func(request, api.ChangeOptions) (Reply, error), parameters ...string) route {
	return plain(pattern, summary, timeout, func(r request) (reply Reply, _ error) {
		dryRun, err := r.flag("dryRun")
		if err != nil {
			return reply, err
		}
		return operation(r, api.ChangeOptions{DryRun: dryRun, Plan: r.query("plan"), RequestID: r.query("requestId")})
	}, append([]string{"dryRun", "plan", "requestId"}, parameters...)...)
}

// taking gives a route a body that is not JSON.
func taking(media string, r route) route {
	r.requestMedia = media
	return r
}

func (r route) checkQuery(query string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return fsm.Invalid("the query", "cannot be read: %.200v", err)
	}
	for key, given := range values {
		switch {
		case r.request != nil:
			return fsm.Invalid("the parameter", "%.40q belongs in the JSON body", key)
		case !slices.Contains(r.parameters, key):
			return fsm.Invalid("the parameter", "%.40q is unknown; %s takes %v", key, r.pattern, r.parameters)
		case len(given) > 1 || given[0] == "":
			return fsm.Invalid(key, "must have exactly one value, or be left out")
		}
	}
	return nil
}

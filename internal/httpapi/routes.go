package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/api"
)

const (
	readTimeout = 5 * time.Second
	// changeTimeout is a little over a write's own, whose failure says more.
	changeTimeout = cluster.WriteTimeout + 2*time.Second
	memberTimeout = 45 * time.Second
)

type route struct {
	pattern string
	timeout time.Duration
	serve   func(http.ResponseWriter, request) error
}

func routes() []route {
	return []route{
		plain("GET /v1/cluster", readTimeout, func(r request) (api.Cluster, error) {
			withHash, err := r.flag("hash")
			if err != nil {
				return api.Cluster{}, err
			}
			return r.service.ClusterStatus(r.Context(), withHash), nil
		}),
		plain("GET /v1/cluster/leader", readTimeout, func(r request) (api.Leader, error) { return r.service.Leader(r.Context()) }),
		change("POST /v1/cluster/leader", memberTimeout, (*admin.Service).MoveLeader),
		change("POST /v1/members", memberTimeout, (*admin.Service).AddMember),
		change("POST /v1/members/replace", memberTimeout, (*admin.Service).ReplaceMember),
		change("POST /v1/members/drain", memberTimeout, (*admin.Service).DrainMember),
		plain("DELETE /v1/members/{id}", memberTimeout, func(r request) (api.Membership, error) {
			return r.service.RemoveMember(r.Context(), r.actor(), r.PathValue("id"))
		}),

		plain("GET /v1/topics", readTimeout, func(r request) (api.Topics, error) { return r.service.Topics(r.Context()) }),
		change("POST /v1/topics", changeTimeout, (*admin.Service).CreateTopic),
		plain("DELETE /v1/topics/{topic}", changeTimeout, func(r request) (api.DeletedTopic, error) {
			return r.service.DeleteTopic(r.Context(), r.actor(), r.PathValue("topic"))
		}),

		plain("GET /v1/groups", readTimeout, func(r request) (api.Groups, error) { return r.service.Groups(r.Context()) }),
		plain("GET /v1/groups/{group}", readTimeout, func(r request) (api.Group, error) {
			return r.service.DescribeGroup(r.Context(), r.PathValue("group"))
		}),
		plain("GET /v1/groups/{group}/status", readTimeout, func(r request) (api.ConsumerStatus, error) {
			return r.service.ConsumerStatus(r.Context(), admin.StatusQuery{Group: r.PathValue("group"), Topic: r.query("topic"), ClientID: r.query("client")})
		}),

		change("POST /v1/offsets/clone", changeTimeout, (*admin.Service).Clone),
		change("POST /v1/offsets/reset", changeTimeout, (*admin.Service).Reset),
	}
}

// plain is a route that takes no body.
func plain[Reply any](pattern string, timeout time.Duration, operation func(request) (Reply, error)) route {
	return route{pattern: pattern, timeout: timeout, serve: func(w http.ResponseWriter, r request) error {
		reply, err := operation(r)
		if err == nil {
			writeJSON(w, http.StatusOK, reply)
		}
		return err
	}}
}

// change is a route whose JSON body is the argument of an operation.
func change[Body, Reply any](pattern string, timeout time.Duration, operation func(*admin.Service, context.Context, admin.Actor, Body) (Reply, error)) route {
	return route{pattern: pattern, timeout: timeout, serve: func(w http.ResponseWriter, r request) error {
		body, err := readJSON[Body](w, r)
		if err != nil {
			return err
		}
		reply, err := operation(r.service, r.Context(), r.actor(), body)
		if err == nil {
			writeJSON(w, http.StatusOK, reply)
		}
		return err
	}}
}

package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
)

const maxBodyBytes = 16 << 20

// request is an HTTP request to a node that has joined its cluster.
type request struct {
	*http.Request
	service *admin.Service
}

func (r request) actor() admin.Actor {
	if account := accountOf(r.Request); account != nil {
		return admin.Actor{Name: account.AccessKey, Address: r.RemoteAddr}
	}
	name, _ := url.QueryUnescape(r.Header.Get(api.ActorHeader))
	return admin.Actor{Name: name, Address: r.RemoteAddr}
}

func (r request) query(key string) string { return r.URL.Query().Get(key) }

func (r request) flag(key string) (bool, error) {
	text := r.query(key)
	set, err := strconv.ParseBool(text)
	if err != nil && text != "" {
		return false, fsm.Invalid(key, "is %.40q; it must be true or false", text)
	}
	return set, nil
}

// readJSON refuses unknown and empty properties: taking a misspelt or blank "topic"
// for an absent one would widen a change.
func readJSON[Body any](r request) (body Body, _ error) {
	data, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	var properties map[string]json.RawMessage
	if err == nil {
		err = json.Unmarshal(data, &properties)
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&body)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return body, fsm.Invalid(cmp.Or(mismatch.Field, "the body"), "cannot be a JSON %.40s; docs/openapi.json gives its form", mismatch.Value)
	} else if err != nil {
		return body, fsm.Invalid("the body", "cannot be read: %.300v", err)
	}
	for name, value := range properties {
		if bare := string(bytes.Trim(value, "[] \t\r\n")); bare == "" || bare == `""` || bare == "null" {
			return body, fsm.Invalid(name, "is empty; give it a value, or leave it out")
		}
	}
	return body, nil
}

func writeJSON[Body any](w http.ResponseWriter, status int, body Body) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Only a client that has gone can fail it.
}

func writeError(w http.ResponseWriter, err error) {
	code := classify(err)
	status := map[api.ErrorCode]int{
		api.CodeInvalid:         http.StatusBadRequest,
		api.CodeUnauthenticated: http.StatusUnauthorized,
		api.CodeForbidden:       http.StatusForbidden,
		api.CodeNotFound:        http.StatusNotFound,
		api.CodeRefused:         http.StatusConflict,
		api.CodeUnavailable:     http.StatusServiceUnavailable,
		api.CodeOutcomeUnknown:  http.StatusGatewayTimeout,
		api.CodeInternal:        http.StatusInternalServerError,
	}[code]
	writeJSON(w, status, api.Error{Code: code, Message: err.Error()})
}

func classify(err error) api.ErrorCode {
	if known, ok := errors.AsType[*api.Error](err); ok {
		return known.Code
	}
	_, invalid := errors.AsType[*fsm.InvalidError](err)
	_, refused := errors.AsType[*fsm.Refusal](err)
	switch {
	case invalid:
		return api.CodeInvalid
	case errors.Is(err, admin.ErrNotFound), fsm.Refused(err, fsm.NoSuchTopic), fsm.Refused(err, fsm.NotFound):
		return api.CodeNotFound
	case refused:
		return api.CodeRefused
	case errors.Is(err, cluster.ErrOutcomeUnknown):
		return api.CodeOutcomeUnknown
	case errors.Is(err, cluster.ErrUnavailable):
		return api.CodeUnavailable
	default:
		return api.CodeInternal
	}
}

package web

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
)

const openAPIPath = "../../docs/openapi.json"

var update = flag.Bool("update", false, "rewrite "+openAPIPath)

type object = map[string]any

func TestTheOpenAPIDocumentDescribesExactlyTheRoutes(t *testing.T) {
	want, err := json.MarshalIndent(openAPI(t), "", "  ")
	require.NoError(t, err)
	if *update {
		require.NoError(t, os.WriteFile(openAPIPath, append(want, '\n'), 0o600))
	}
	written, err := os.ReadFile(openAPIPath)
	require.NoError(t, err)
	upToDate := string(want)+"\n" == string(written)
	require.True(t, upToDate, "run `go test ./internal/web -update`, and read the diff")
}

func openAPI(t *testing.T) object {
	t.Helper()
	schemas, paths := object{}, map[string]object{}
	content := func(media string, goType reflect.Type) object {
		if media != "" {
			return object{media: object{}}
		}
		schema, err := jsonschema.ForType(goType, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
			reflect.TypeFor[json.RawMessage](): {Types: []string{"null", "object", "string", "integer"}},
			reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
			reflect.TypeFor[time.Time]():       {Type: "string", Format: "date-time"},
		}})
		require.NoError(t, err)
		schemas[goType.Name()] = schema
		return object{"application/json": object{"schema": object{"$ref": "#/components/schemas/" + goType.Name()}}}
	}
	for _, r := range routes() {
		method, path, _ := strings.Cut(r.pattern, " ")
		operation := object{"summary": r.summary, "parameters": parametersOf(r), "responses": object{
			"200":     object{"description": "Success", "content": content(r.replyMedia, r.reply)},
			"default": object{"description": "Failure", "content": content("", reflect.TypeFor[api.Error]())},
		}}
		if r.request != nil || r.requestMedia != "" {
			operation["requestBody"] = object{"required": true, "content": content(r.requestMedia, r.request)}
		}
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = operation
	}
	return object{
		"openapi": "3.1.0", "paths": paths, "security": []object{{}, {"account": []string{}}},
		"components": object{"schemas": schemas, "securitySchemes": object{"account": object{"type": "http", "scheme": "basic"}}},
		"info":       object{"title": "Gantry", "version": "1", "description": "Explained in api.md. Later versions may add properties to any reply."},
	}
}

func parametersOf(r route) []object {
	parameters := []object{}
	for _, match := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(r.pattern, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, name := range r.parameters {
		schema := map[string]object{
			"hash": {"type": "boolean"}, "partial": {"type": "boolean"}, "sources": {"type": "boolean"}, "dryRun": {"type": "boolean"}, "limit": {"type": "integer", "minimum": 0},
			"since": {"type": "string", "format": "date-time"}, "until": {"type": "string", "format": "date-time"},
		}[name]
		if schema == nil {
			schema = object{"type": "string"}
		}
		parameters = append(parameters, object{"name": name, "in": "query", "schema": schema})
	}
	return parameters
}

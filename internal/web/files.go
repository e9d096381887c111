package web

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/backup"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
	"github.com/gantrymq/gantry/internal/files/offsetfile"
	"github.com/gantrymq/gantry/internal/sorted"
)

const maxImportFiles = 1024

func fileRoutes() []route {
	return []route{
		upload("POST /v1/import", "Import a broker's files, one part each; with allBrokers, a part named broker:NAME is for that name alone", mediaForm, importFiles, "broker", "allBrokers", "only"),
		plain("GET /v1/export", "The files from which a broker starts", bulkTimeout, exportFiles, "broker", "allBrokers", "only"),
		taking(mediaBinary, plain("POST /v1/offsets/read", "Read a file into the offsets for a group's reset; name is for error messages", longTimeout, readOffsets, "group", "name")),
		{pattern: "GET /v1/backup", summary: "Download a backup", replyMedia: mediaBinary, timeout: bulkTimeout, serve: saveBackup},
		taking(mediaBinary, plain("POST /v1/backup/inspect", "Verify a backup", bulkTimeout, func(r request) (api.Backup, error) {
			contents, _, err := backup.Read(r.Body)
			return contents, err
		})),
		upload("POST /v1/backup/restore", "Restore a backup", mediaBinary, restoreBackup),
	}
}

func readScope(r request) (scope admin.Scope, err error) {
	if scope.Only, err = api.ParseOnly(r.query("only")); err != nil {
		return scope, fsm.Invalid("only", "%v", err)
	}
	scope.Broker = r.query("broker")
	scope.AllBrokers, err = r.flag("allBrokers")
	return scope, err
}

func importFiles(r request, options api.ChangeOptions) (api.Change, error) {
	scope, err := readScope(r)
	if err != nil {
		return api.Change{}, err
	}
	files, err := readParts(r)
	if err != nil {
		return api.Change{}, fsm.Invalid("the body", "must be multipart/form-data with a part for each file: %v", err)
	}
	if len(files) == 0 {
		return api.Change{}, fsm.Invalid("the import", "has no files")
	}
	byBroker, err := brokerfile.ReadByBroker(files)
	if err != nil {
		return api.Change{}, fsm.Invalid("nothing was imported:", "%v", err)
	}
	from := admin.Import{Scope: scope, Tables: map[string]admin.Tables{}}
	for _, broker := range sorted.Keys(byBroker) {
		read := byBroker[broker]
		rows := make([]fsm.Row, len(read.Rows))
		for i, row := range read.Rows {
			rows[i] = fsm.Row{RowKey: fsm.RowKey{Group: row.Group, Topic: row.Topic}, Offsets: row.Offsets}
		}
		from.Tables[broker], from.Warnings = admin.Tables{Topics: read.Topics, Groups: read.Groups, Rows: rows}, append(from.Warnings, read.Warnings...)
	}
	for _, file := range files {
		from.Files = append(from.Files, fmt.Sprintf("%.100s", path.Join(file.Broker, path.Base(file.Name))))
	}
	return r.service.Import(r.Context(), r.actor(), options, from)
}

func exportFiles(r request) (export api.Export, _ error) {
	scope, err := readScope(r)
	if err != nil {
		return export, err
	}
	byBroker, err := r.service.Export(r.Context(), scope)
	if err != nil {
		return export, err
	}
	for _, broker := range sorted.Keys(byBroker) {
		stored := byBroker[broker]
		tables := brokerfile.Tables{Topics: stored.Topics, Groups: stored.Groups}
		for _, row := range stored.Rows {
			tables.Rows = append(tables.Rows, brokerfile.Row{Group: row.Group, Topic: row.Topic, Offsets: row.Offsets})
		}
		files, err := brokerfile.Write(tables, scope.Only)
		if err != nil {
			return export, err
		}
		if !scope.AllBrokers {
			broker = ""
		}
		for _, file := range files {
			export.Files = append(export.Files, api.File{Broker: broker, Name: file.Name, Content: string(file.Data)})
		}
	}
	return export, nil
}

func readOffsets(r request) (api.OffsetList, error) {
	if err := fsm.CheckExistingGroup("group", r.query("group")); err != nil {
		return api.OffsetList{}, err
	}
	list, err := offsetfile.ReadFor(r.query("group"), fmt.Sprintf("%.100s", cmp.Or(r.query("name"), "the file")), r.Body)
	if err != nil {
		return list, &api.Error{Code: api.CodeInvalid, Message: err.Error()}
	}
	return list, nil
}

func restoreBackup(r request, options api.ChangeOptions) (api.Change, error) {
	contents, snapshot, err := backup.Read(r.Body)
	if err != nil {
		return api.Change{}, err
	}
	return r.service.RestoreBackup(r.Context(), r.actor(), options, contents, snapshot)
}

func readParts(r request) (files []brokerfile.File, _ error) {
	r.Body = http.MaxBytesReader(nil, r.Body, brokerfile.MaxBytes+maxImportFiles<<12)
	parts, err := r.MultipartReader()
	if err != nil {
		return nil, err
	}
	for len(files) <= maxImportFiles {
		part, err := parts.NextPart()
		// Only a bare EOF is the end; a body that is cut short gives a wrapped one.
		if err == io.EOF { //nolint:errorlint // See above.
			return files, nil
		} else if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		// FileName would drop the folder, which error messages need.
		_, parameters, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition"))
		if parameters["filename"] == "" {
			return nil, fmt.Errorf("part %.40q is not a file, and options go in the query", parameters["name"])
		}
		file := brokerfile.File{Name: parameters["filename"], Data: data}
		if broker, forOne := strings.CutPrefix(parameters["name"], api.BrokerPart); forOne {
			file.Broker = broker
		}
		files = append(files, file)
	}
	return nil, fmt.Errorf("there are more than %d parts", maxImportFiles)
}

func saveBackup(w http.ResponseWriter, r request) error {
	taken, err := r.service.Backup(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", mediaBinary)
	out := bufio.NewWriter(w)
	origin := backup.Origin{Cluster: taken.Cluster, Node: taken.Node, Version: taken.Version, Time: time.Now().UTC()}
	if backup.Write(out, origin, taken.State) != nil || out.Flush() != nil {
		panic(http.ErrAbortHandler) // The client must not take a part for the whole.
	}
	return nil
}

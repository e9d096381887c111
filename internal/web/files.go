package web

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/backup"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
)

const maxImportFiles = 64

func fileRoutes() []route {
	return []route{
		upload("POST /v1/import", "Import a broker's files, one part each", mediaForm, importFiles, "broker"),
		plain("GET /v1/export", "The files from which a broker starts", bulkTimeout, exportFiles, "broker"),
		{pattern: "GET /v1/backup", summary: "Download a backup", replyMedia: mediaBinary, timeout: bulkTimeout, serve: saveBackup},
		taking(mediaBinary, plain("POST /v1/backup/inspect", "Verify a backup", bulkTimeout, func(r request) (api.Backup, error) {
			contents, _, err := backup.Read(r.Body)
			return contents, err
		})),
		upload("POST /v1/backup/restore", "Restore a backup", mediaBinary, restoreBackup),
	}
}

func importFiles(r request, options api.ChangeOptions) (api.Change, error) {
	files, err := readParts(r)
	if err != nil {
		return api.Change{}, fsm.Invalid("the body", "must be multipart/form-data with a part for each file: %v", err)
	}
	if len(files) == 0 {
		return api.Change{}, fsm.Invalid("the import", "has no files")
	}
	read, err := brokerfile.Read(files)
	if err != nil {
		return api.Change{}, fsm.Invalid("nothing was imported:", "%v", err)
	}
	from := admin.Import{Broker: r.query("broker"), Warnings: read.Warnings}
	from.Tables = admin.Tables{Topics: read.Topics, Groups: read.Groups, Rows: make([]fsm.Row, len(read.Rows))}
	for i, row := range read.Rows {
		from.Rows[i] = fsm.Row{RowKey: fsm.RowKey{Group: row.Group, Topic: row.Topic}, Offsets: row.Offsets}
	}
	for _, file := range files {
		from.Files = append(from.Files, fmt.Sprintf("%.100s", path.Base(file.Name)))
	}
	return r.service.Import(r.Context(), r.actor(), options, from)
}

func exportFiles(r request) (export api.Export, _ error) {
	stored, err := r.service.Export(r.Context(), r.query("broker"))
	if err != nil {
		return export, err
	}
	tables := brokerfile.Tables{Topics: stored.Topics, Groups: stored.Groups}
	for _, row := range stored.Rows {
		tables.Rows = append(tables.Rows, brokerfile.Row{Group: row.Group, Topic: row.Topic, Offsets: row.Offsets})
	}
	files, err := brokerfile.Write(tables, time.Now().UnixMilli())
	for _, file := range files {
		export.Files = append(export.Files, api.File{Name: file.Name, Content: string(file.Data)})
	}
	return export, err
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
		files = append(files, brokerfile.File{Name: parameters["filename"], Data: data})
	}
	return nil, errors.New("there are too many parts")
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

package web

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
)

const maxImportFiles = 64

func importFiles(r request, options api.ChangeOptions) (api.Change, error) {
	files, err := readParts(r)
	if err != nil {
		return api.Change{}, fsm.Invalid("the body", "must be multipart/form-data with a part for each file: %v", err)
	}
	return r.service.ImportTo(r.Context(), r.actor(), options, r.query("broker"), files)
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
	write, err := r.service.Backup(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", mediaBinary)
	out := bufio.NewWriter(w)
	if write(out) != nil || out.Flush() != nil {
		panic(http.ErrAbortHandler) // The client must not take a part for the whole.
	}
	return nil
}

package ctl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime/multipart"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/atomicfile"
	"github.com/gantrymq/gantry/internal/brokerfile"
)

func (a *app) importCommand() *cobra.Command {
	var broker string
	command := &cobra.Command{
		Use: "import PATH...", Short: "Import a broker's topics, groups and offsets", Args: cobra.MinimumNArgs(1),
		Long: "Imports a broker's config folder, or any of consumerOffset.json, topics.json, subscriptionGroup.json,\n" +
			"their .bak files, or the output of mqadmin exportMetadata. Rows in the files replace stored ones, all or nothing.",
		Example: "  gantryctl import ~/store/config --dry-run\n  gantryctl import topics.json consumerOffset.json.bak --yes",
	}
	flags := addChangeFlags(command)
	command.Flags().StringVar(&broker, "broker", "", "the broker name to import into, if there are several")
	command.RunE = func(command *cobra.Command, paths []string) error {
		files, notes, err := brokerfile.Collect(paths)
		if err != nil {
			return invalid("nothing was imported: %v", err)
		}
		for _, note := range notes {
			a.toStderr().say("Note: %s", note)
		}
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		for _, file := range files {
			part, _ := form.CreateFormFile("file", printable(file.Name)) // A buffer never fails to write.
			_, _ = part.Write(file.Data)
		}
		form.Close()
		flags.byBroker = broker != ""
		return a.runChange(command.Context(), flags, a.upload("/v1/import", url.Values{"broker": {broker}}, form.FormDataContentType(), body.Bytes()))
	}
	return command
}

// upload is a change whose body is a file.
func (a *app) upload(path string, parameters url.Values, contentType string, data []byte) changeRequest {
	return func(terms api.Terms) exchange {
		query := termsQuery(terms)
		maps.Copy(query, parameters)
		return exchange{path: path + queryOf(query), contentType: contentType, timeout: bulkTimeout, body: func() (io.Reader, error) {
			if len(data) < progressFrom {
				return bytes.NewReader(data), nil
			}
			return &progress{out: a.Err, data: bytes.NewReader(data), dryRun: terms.DryRun}, nil
		}}
	}
}

// progressFrom is the size from which a change takes long enough to report on.
const progressFrom = 1 << 20

// progress reports each quarter of an upload, and what happens after it.
type progress struct {
	out      io.Writer
	data     *bytes.Reader
	dryRun   bool
	quarters int64
}

func (p *progress) Read(buffer []byte) (int, error) {
	n, err := p.data.Read(buffer)
	total := p.data.Size()
	if quarters := 4 * (total - int64(p.data.Len())) / total; quarters > p.quarters {
		p.quarters = quarters
		fmt.Fprintf(p.out, "Sent %d%% of %.1f MiB.\n", 25*quarters, float64(total)/(1<<20))
		if quarters == 4 && p.dryRun {
			fmt.Fprintln(p.out, "Checking and comparing...")
		} else if quarters == 4 {
			fmt.Fprintln(p.out, "Checking, comparing and replicating...")
		}
	}
	return n, err
}

func (a *app) exportCommand() *cobra.Command {
	var dir, broker string
	var force bool
	command := &cobra.Command{
		Use: "export --dir DIR", Short: "Write the three files from which a broker starts", Args: cobra.NoArgs,
		Long:    "Writes consumerOffset.json, topics.json and subscriptionGroup.json, as of one moment.\nPut them in a stopped broker's store/config folder.",
		Example: "  gantryctl export --dir config\n  gantryctl export --dir config-b --broker broker-b",
		RunE: func(command *cobra.Command, _ []string) error {
			export, err := getWithin[api.Export](command.Context(), a.client, "/v1/export"+queryOf(url.Values{"broker": {broker}}), bulkTimeout)
			if err != nil {
				return err
			}
			paths, err := writeExport(dir, export, force)
			if err == nil {
				show(a, writtenFiles{Files: paths}, func() {
					for _, path := range paths {
						a.say("Wrote %s", path)
					}
				})
			}
			return err
		},
	}
	command.Flags().StringVar(&dir, "dir", "", "the folder to write to")
	command.Flags().StringVar(&broker, "broker", "", "the broker name to export, if there are several")
	command.Flags().BoolVar(&force, "force", false, "replace files that are there")
	_ = command.MarkFlagRequired("dir")
	return command
}

type writtenFiles struct {
	Files []string `json:"files"`
}

// checkWritable refuses to replace a file unless told to.
func checkWritable(path string, force bool) error {
	switch info, err := os.Lstat(path); {
	case err == nil && info.IsDir():
		return fmt.Errorf("%s is a directory, so nothing was written", path)
	case err == nil && !force:
		return fmt.Errorf("%s is in the way, so nothing was written; pass --force to replace it", path)
	default:
		return nil
	}
}

func writeExport(dir string, export api.Export, force bool) (paths []string, _ error) {
	for _, file := range export.Files {
		path := filepath.Join(dir, filepath.Base(file.Name))
		if err := checkWritable(path, force); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	for i, file := range export.Files {
		// A broker runs as another user, and starts empty if it cannot read them.
		if err := errors.Join(atomicfile.WriteBytes(paths[i], []byte(file.Content)), os.Chmod(paths[i], 0o644)); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

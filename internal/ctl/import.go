package ctl

import (
	"bytes"
	"mime/multipart"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/files/brokerfile"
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

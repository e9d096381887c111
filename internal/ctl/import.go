package ctl

import (
	"bytes"
	"mime/multipart"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
)

func (a *app) importCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import PATH...", Short: "Import a broker's topics, groups and offsets", Args: cobra.MinimumNArgs(1),
		Long: "Imports a broker's config folder, or any of consumerOffset.json, topics.json, subscriptionGroup.json,\n" +
			"their .bak files, or the output of mqadmin exportMetadata. Rows in the files replace stored ones, all or nothing.\n" +
			"A running group keeps its offsets, unless --only names offsets or the files hold nothing else.",
		Example: "  gantryctl import ~/store/config --dry-run\n  gantryctl import topics.json consumerOffset.json.bak --yes\n" +
			"  gantryctl import rocketmq --all-brokers --only topics,groups",
	}
	flags, scope := addChangeFlags(command), addScopeFlags(command.Flags())
	command.RunE = func(command *cobra.Command, paths []string) error {
		query, err := scope.query()
		if err != nil {
			return err
		}
		collect := brokerfile.Collect
		if scope.allBrokers {
			collect = brokerfile.CollectByBroker
		}
		files, notes, err := collect(paths)
		if err != nil {
			return invalid("nothing was imported: %v", err)
		}
		for _, note := range notes {
			a.toStderr().say("Note: %s", note)
		}
		flags.byBroker = scope.broker != "" || scope.allBrokers
		contentType, body := formOf(files)
		change, err := a.makeChange(command.Context(), flags, a.upload("/v1/import", query, contentType, body))
		if t := change.Totals; err == nil && len(scope.only) == 0 && !change.Applied && t.Replayed > 0 && t.Topics+t.Groups > 0 {
			a.toStderr().say("Note: this also moves offsets back. To change settings alone, pass --only topics,groups.")
		}
		return err
	}
	return command
}

func formOf(files []brokerfile.File) (contentType string, _ []byte) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, file := range files {
		field := "file"
		if file.Broker != "" {
			field = api.BrokerPart + printable(file.Broker)
		}
		part, _ := form.CreateFormFile(field, printable(file.Name)) // A buffer never fails to write.
		_, _ = part.Write(file.Data)
	}
	form.Close()
	return form.FormDataContentType(), body.Bytes()
}

package ctl

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/sorted"
)

// maxPrintedBody bounds what a terminal gets of a body.
const maxPrintedBody = 4096

const millisLayout = "2006-01-02T15:04:05.000Z07:00"

func (a *app) messageCommand() *cobra.Command {
	return noun("message", "Read messages from the attached brokers", a.messageShowCommand())
}

func (a *app) messageShowCommand() *cobra.Command {
	var at api.QueueOffset
	var file string
	command := &cobra.Command{
		Use: "show TOPIC", Short: "Show one message, without moving any group", Args: cobra.ExactArgs(1),
		Long: fmt.Sprintf("Shows a message's keys, tags, times, properties and the first %d bytes of its body, with control characters escaped.\n"+
			"A body that cannot be decompressed within %d MiB is given as stored, and the exit code is then 5.", maxPrintedBody, api.MaxBodyBytes>>20),
		Example: "  gantryctl message show orders --broker broker-a --queue 2 --offset 4711\n  gantryctl message show %DLQ%billing --queue 0 --offset 0 --body-file body.json",
		RunE: func(command *cobra.Command, args []string) error {
			query := url.Values{"broker": {at.Broker}, "queue": {fmt.Sprint(at.ID)}, "offset": {fmt.Sprint(at.Offset)}}
			m, err := getWithin[api.Message](command.Context(), a.client, "/v1/topics/"+url.PathEscape(args[0])+"/message"+queryOf(query), changeTimeout)
			if err == nil && file != "" {
				err = writeNewFile(file, m.Body)
			}
			if err != nil {
				return err
			}
			show(a, m, func() { a.printMessage(m, file) })
			if m.BodyProblem != "" {
				return incompleteError("the body is as stored, and still compressed: " + m.BodyProblem)
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&at.Broker, "broker", "", "the broker name, if the topic is on several")
	flags.Int32Var(&at.ID, "queue", 0, "the queue id")
	flags.Int64Var(&at.Offset, "offset", 0, "the message's offset in that queue")
	flags.StringVar(&file, "body-file", "", "write the whole body, unescaped, to this new file")
	required(command, "queue", "offset")
	return command
}

func required(command *cobra.Command, flags ...string) {
	for _, name := range flags {
		_ = command.MarkFlagRequired(name) // It fails only for a flag that is not defined.
	}
}

func writeNewFile(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func (a *app) printMessage(m api.Message, file string) {
	t := a.newTable("Message", fmt.Sprintf("%d of queue %d of %s on %s", m.Offset, m.ID, m.Topic, m.Broker))
	t.row("Id", m.MessageID)
	t.row("Keys", strings.Join(m.Keys, " "))
	t.row("Tags", m.Tags)
	if m.OriginTopic != "" {
		t.row("First sent to", m.OriginTopic)
	}
	t.row("Born", m.BornTime.Local().Format(millisLayout)+" on "+m.BornHost)
	t.row("Stored", m.StoreTime.Local().Format(millisLayout)+" on "+m.StoreHost)
	t.row("Retries", m.ReconsumeTimes)
	for _, name := range sorted.Keys(m.Properties) {
		t.row("Property", name+"="+m.Properties[name])
	}
	size := count(len(m.Body), "byte")
	if m.Compression != "" && m.BodyProblem == "" {
		size += ", stored as " + m.Compression
	}
	if file != "" {
		size += ", written to " + file
	}
	t.row("Body", size)
	if t.print(); file != "" || m.BodyProblem != "" || len(m.Body) == 0 {
		return
	}
	a.say("")
	fmt.Fprintln(a.Out, printableLines(string(m.Body[:min(len(m.Body), maxPrintedBody)])))
	if omitted := len(m.Body) - maxPrintedBody; omitted > 0 {
		a.say("... and %s more; --body-file writes all of it.", count(omitted, "byte"))
	}
}

func describeEnvelope(e api.Envelope) string {
	text := fmt.Sprintf("id %s, stored %s", e.MessageID, e.StoreTime.Local().Format(time.RFC3339))
	if len(e.Keys) > 0 {
		text += ", keys " + strings.Join(e.Keys, " ")
	}
	return text
}

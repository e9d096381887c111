package brokerfile_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/brokerfile"
)

func TestOffsetsAreWrittenSortedAndWithoutGaps(t *testing.T) {
	files, err := brokerfile.Write(brokerfile.Tables{Rows: []brokerfile.Row{
		{Group: "billing@broadcast", Topic: "orders", Offsets: []int64{1}},
		{Group: "audit", Topic: "orders", Offsets: []int64{0, fsm.NoOffset, 40}},
	}}, nil)
	require.NoError(t, err)
	const layout = `{
	"dataVersion":{"counter":1,"stateVersion":0},
	"offsetTable":{
		"orders@audit":{"0":0,"2":40},
		"orders@billing@broadcast":{"0":1}
	}
}
`
	require.Equal(t, layout, string(files[0].Data)) //nolint:testifylint // The order and the lines matter.
}

func TestAllThreeFilesAreWrittenEvenIfEmpty(t *testing.T) {
	files, err := brokerfile.Write(brokerfile.Tables{}, nil)
	require.NoError(t, err)
	require.Len(t, files, 3)
	for i, name := range []string{"consumerOffset.json", "topics.json", "subscriptionGroup.json"} {
		require.Equal(t, name, files[i].Name)
		require.True(t, json.Valid(files[i].Data), name)
	}
}

func FuzzWhatIsReadSurvivesAnExport(f *testing.F) {
	for _, seed := range []string{
		offsets, topics, groups,
		`{"offsetTable":{"t@a":{0:7},"t@b":{"$ref":"$.offsetTable.t\\@a"}}}`,
		`{"subscriptionGroupTable":{"g":{"attributes":{"k":"v"},"subscriptionDataSet":[{"topic":"t","expression":"a||b"}],` +
			`"groupRetryPolicy":{"type":"EXPONENTIAL","exponentialRetryPolicy":{"max":9},"customizedRetryPolicy":{"next":[1,2]}}}}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := read(text)
		if err != nil {
			require.Regexp(t, "^a: ", err.Error())
			return
		}
		files, err := brokerfile.Write(want, nil)
		require.NoError(t, err)
		got, err := brokerfile.Read(files)
		require.NoError(t, err)
		want.Warnings = nil
		require.Equal(t, want, got)
	})
}

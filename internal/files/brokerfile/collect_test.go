package brokerfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/files/brokerfile"
)

// workIn makes a new folder with these files the working directory.
func workIn(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

func collect(t *testing.T, paths ...string) (names, notes []string) {
	t.Helper()
	files, notes, err := brokerfile.Collect(paths)
	require.NoError(t, err)
	for _, file := range files {
		names = append(names, file.Name)
	}
	return names, notes
}

func TestAFolderGivesTheFilesThatItsBrokerUses(t *testing.T) {
	workIn(t, map[string]string{
		"store/checkpoint":                     "\x00",
		"store/config/consumerOffset.json":     offsets,
		"store/config/consumerOffset.json.bak": "damaged",
		"store/config/consumerOffset-old.json": offsets,
		"store/config/delayOffset.json":        `{"offsetTable":{}}`,
		"store/config/subscriptionGroup.json":  groups,
		"store/config/topicQueueMapping.json":  `{"topicQueueMappingInfoMap":{"orders":{"epoch":1}}}`,
		"store/config/topics.json":             topics,
	})
	for _, path := range []string{"store", "store/config/"} {
		names, notes := collect(t, path)
		require.Equal(t, []string{"store/config/consumerOffset.json", "store/config/subscriptionGroup.json", "store/config/topics.json"}, names)
		require.Equal(t, []string{
			"store/config/topicQueueMapping.json: static topic mappings are not imported (orders)",
			"store/config: left out consumerOffset-old.json, consumerOffset.json.bak, delayOffset.json, topicQueueMapping.json",
		}, notes)
	}
}

func TestRenamedFilesAreFoundByContent(t *testing.T) {
	workIn(t, map[string]string{"d/metadata.json": topics, "d/prod offsets.JSON": offsets, "d/package.json": "{}"})
	names, notes := collect(t, "d", "./d/metadata.json")
	require.Equal(t, []string{"d/metadata.json", "d/prod offsets.JSON"}, names)
	require.Equal(t, []string{"d: left out package.json"}, notes)
}

func TestABackupStandsInForAMissingOrEmptyFile(t *testing.T) {
	workIn(t, map[string]string{"d/consumerOffset.json": "", "d/consumerOffset.json.bak": offsets, "d/topics.json.bak": topics})
	names, notes := collect(t, "d")
	require.Equal(t, []string{"d/consumerOffset.json.bak", "d/topics.json.bak"}, names)
	require.Contains(t, notes[0], "d/consumerOffset.json is missing or empty, so consumerOffset.json.bak stands in")
	require.Contains(t, notes[1], "d/topics.json is missing or empty, so topics.json.bak stands in")
}

func TestADamagedFileIsAnErrorThatOffersItsBackup(t *testing.T) {
	workIn(t, map[string]string{"d/topics.json": topics[:20], "d/topics.json.bak": topics})
	for _, path := range []string{"d", "d/topics.json"} {
		_, _, err := brokerfile.Collect([]string{path})
		require.ErrorContains(t, err, "d/topics.json: line 1, column 21: the file is cut off")
		require.ErrorContains(t, err, "d/topics.json.bak holds the broker's previous version")
	}
	names, _ := collect(t, "d/topics.json.bak")
	require.Equal(t, []string{"d/topics.json.bak"}, names)
}

func TestAStoreInRocksDBIsPointedOut(t *testing.T) {
	workIn(t, map[string]string{"d/topics.json": topics, "d/topics/CURRENT": "MANIFEST-000005"})
	_, notes := collect(t, "d")
	require.Contains(t, notes, "d: this broker keeps tables in RocksDB, so its JSON files may be out of date")
}

func TestPathsWithNothingUsableAreRefused(t *testing.T) {
	workIn(t, map[string]string{"other/notes.txt": "x", "empty/topics.json": "", "empty/consumerOffset.json": offsets, "huge": ""})
	require.NoError(t, os.Truncate("huge", brokerfile.MaxBytes+1))
	for path, want := range map[string]string{
		"other":   "other: the folder has no consumerOffset.json",
		"empty":   "empty/topics.json: the file is empty",
		"huge":    "huge: with this file the import exceeds 256 MiB",
		"missing": "missing: no such file or directory",
	} {
		_, _, err := brokerfile.Collect([]string{path})
		require.ErrorContains(t, err, want)
	}
}

package brokerfile

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const backupSuffix = ".bak"

// Collect loads the files that paths name. A path is a file, a broker's config
// folder, its store root, or a folder written by mqadmin exportMetadata. The notes
// say what was left out of a folder, and where a .bak stands in for its file.
func Collect(paths []string) (files []File, notes []string, err error) {
	return collect(paths, (*collector).addStore)
}

// CollectByBroker is Collect, but a path may also be a folder that has one for each broker name.
func CollectByBroker(paths []string) (files []File, notes []string, err error) {
	return collect(paths, (*collector).addBrokers)
}

func collect(paths []string, addFolder func(*collector, string) error) (files []File, notes []string, err error) {
	c := collector{}
	for _, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = addFolder(&c, filepath.Clean(path))
		default:
			_, err = c.addFile(path)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return c.files, c.notes, nil
}

type collector struct {
	files []File
	notes []string
	size  int
	// broker is the name whose folder is being read, or blank.
	broker string
}

func (c *collector) addStore(dir string) error { return c.addFolder(configFolder(dir)) }

// addBrokers takes each folder in dir for a broker name's, unless dir is one broker's itself.
func (c *collector) addBrokers(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var names []string
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(dir, entry.Name())); err == nil && info.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	if hasUsualFile(configFolder(dir)) || len(names) == 0 {
		if i := slices.IndexFunc(names, func(name string) bool { return name != "config" && hasUsualFile(filepath.Join(dir, name)) }); i >= 0 {
			return fmt.Errorf("%s: the folder is ambiguous: it has a broker's files, and so has %s in it; remove one of the two", dir, names[i])
		}
		return c.addStore(dir)
	}
	defer func() { c.broker = "" }()
	for _, c.broker = range names {
		if err := c.addStore(filepath.Join(dir, c.broker)); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) notef(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// load reads no more than the import still has room for. The path may be a pipe.
func (c *collector) load(path string) (File, error) {
	in, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer in.Close()
	room := int64(MaxBytes - c.size)
	if info, err := in.Stat(); err == nil && info.Size() > room {
		return File{}, tooLarge(path)
	}
	data, err := io.ReadAll(io.LimitReader(in, room+1))
	if int64(len(data)) > room {
		return File{}, tooLarge(path)
	}
	return File{Name: path, Data: data, Broker: c.broker}, err
}

func (c *collector) keep(file File) {
	if !slices.ContainsFunc(c.files, func(kept File) bool { return filepath.Clean(kept.Name) == filepath.Clean(file.Name) }) {
		c.files = append(c.files, file)
		c.size += len(file.Data)
	}
}

// addFile takes a file that must be sound. Only here is it known whether a
// damaged file has a .bak, so its syntax is checked before it travels.
func (c *collector) addFile(path string) (*document, error) {
	file, err := c.load(path)
	if err != nil {
		return nil, err
	}
	d, err := parse(file)
	if err != nil {
		if backup := path + backupSuffix; hasContent(backup) {
			err = fmt.Errorf("%w; %s holds the broker's previous version, which you can import by naming it", err, backup)
		}
		return nil, err
	}
	c.keep(file)
	return d, nil
}

// addFolder takes the files that have RocketMQ's own names, and then any other
// JSON file with a table that those lack. A stray copy thus never competes with
// the file that the broker uses.
func (c *collector) addFolder(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	found := map[kind]bool{}
	var others, leftOut []string
	for _, entry := range entries {
		name := entry.Name()
		if !c.brokerUses(dir, name) {
			others = append(others, name)
			continue
		}
		d, err := c.addFile(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		for _, t := range d.tables {
			found[t.kind] = true
		}
	}
	taken := len(others) < len(entries)
	for _, name := range others {
		if c.addByContent(filepath.Join(dir, name), found) {
			taken = true
		} else {
			leftOut = append(leftOut, name)
		}
	}
	if !taken {
		return fmt.Errorf("%s: the folder has no %s, %s, %s or output of mqadmin exportMetadata", dir, offsetFile, topicFile, groupFile)
	}
	if len(leftOut) > 0 {
		c.notef("%s: left out %s", dir, strings.Join(leftOut, ", "))
	}
	if slices.ContainsFunc(leftOut, func(name string) bool { return hasContent(filepath.Join(dir, name, "CURRENT")) }) {
		c.notef("%s: this broker keeps tables in RocksDB, so its JSON files may be out of date", dir)
	}
	return nil
}

// brokerUses reports whether a broker would start from the named file. It loads
// a .bak in place of a file that is missing or empty.
func (c *collector) brokerUses(dir, name string) bool {
	main, isBackup := strings.CutSuffix(name, backupSuffix)
	if !slices.Contains(usualNames(), main) {
		return false
	}
	path := filepath.Join(dir, main)
	standsIn := !hasContent(path) && hasContent(path+backupSuffix)
	if isBackup && standsIn {
		c.notef("%s is missing or empty, so %s stands in, as it would for a broker; it is one write older", path, name)
	}
	return isBackup == standsIn
}

func (c *collector) addByContent(path string, found map[kind]bool) (taken bool) {
	name := filepath.Base(path)
	// A broker's delayOffset.json, while empty, reads as a table of consumer offsets.
	if !strings.EqualFold(filepath.Ext(name), ".json") || name == "delayOffset.json" || !hasContent(path) {
		return false
	}
	file, err := c.load(path)
	if err != nil {
		c.notef("%v", err)
		return false
	}
	d, err := parse(file)
	if err != nil {
		c.notef("%v", err)
		return false
	}
	if len(d.tables) == 0 {
		c.notes = append(c.notes, d.warnings...)
	}
	if !slices.ContainsFunc(d.tables, func(t table) bool { return !found[t.kind] }) {
		return false
	}
	c.keep(file)
	return true
}

// usualNames are those that a broker and exportMetadata write.
func usualNames() []string {
	return []string{offsetFile, topicFile, groupFile, "lmqConsumerOffset.json", "metadata.json", "topic.json"}
}

func hasUsualFile(dir string) bool {
	return slices.ContainsFunc(usualNames(), func(name string) bool { return hasContent(filepath.Join(dir, name)) })
}

// configFolder steps from a store root into its config folder.
func configFolder(dir string) string {
	if hasUsualFile(dir) {
		return dir
	}
	config := filepath.Join(dir, "config")
	if info, err := os.Stat(config); err == nil && info.IsDir() {
		return config
	}
	return dir
}

func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

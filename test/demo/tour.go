package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gantrymq/gantry/internal/ctl/localcluster"
)

// tour has its commands indented by five spaces, which is how its test finds them.
const tour = `
The demo is running, on loopback alone. Ctrl-C stops it all.

A shop sends five orders a second through Gantry to a real broker. Group shipping is healthy,
billing is stuck on one order, and mail has given up on some.

The console is at {console}. It calls a queue blocked once that has stood for a minute.
Take the tour there, or in another terminal:
{export}
  1. Find the blocked group, and the order that it is stuck on.
     {ctl} group list
     {ctl} group doctor billing --blocked-after {stuck}s
     {ctl} message show orders --queue 1 --offset 2

  2. Skip that order. It is kept among billing's dead letters.
     {ctl} group skip billing --topic orders --queue 1 --offset 2 --yes

  3. Redrive mail's dead letters.
     {ctl} dlq list mail
     {ctl} dlq redrive mail --yes

  4. Hand shipping over to its next version, which is waiting, paused.
     {ctl} group handover shipping shipping-v2 --yes

  5. Kill the broker and Gantry's leader. Both are back within half a minute, and no group misses an order.
     kill -9 "$(cat {dir}/broker.pid)"
     kill -9 "$(cat {dir}/"$({ctl} cluster leader)".pid)"
     {ctl} history

Leave --yes out to read each plan first. What each application has done is in {dir}/shop.log.

`

func (d demo) printTour() {
	export := ""
	if d.basePort != localcluster.DefaultBasePort || d.endpointsSet {
		export = "\n     export GANTRY_ENDPOINTS=" + strings.Join(localcluster.Endpoints(d.basePort), ",") + "\n"
	}
	fmt.Fprint(d.out, strings.NewReplacer(
		"{console}", localcluster.Endpoints(d.basePort)[0], "{export}", export, "{stuck}", fmt.Sprint(stuckSeconds),
		"{ctl}", shellWord(filepath.Join(filepath.Dir(os.Args[0]), "gantryctl")), "{dir}", shellWord(filepath.Clean(d.dir)),
	).Replace(tour))
}

func shellWord(path string) string {
	if regexp.MustCompile(`^[\w./-]+$`).MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/ingle-sh/ingle/appliance/internal/machine"
	"github.com/ingle-sh/ingle/appliance/internal/snapshot"
	"github.com/ingle-sh/ingle/appliance/test/harness"
)

const (
	// writesBeforeCut is how many writes are acknowledged before the cut is due.
	writesBeforeCut = 20
	// cutWindow spreads the cut over the steps of a write.
	cutWindow = time.Second
	// powerLossTimeout bounds both phases together.
	powerLossTimeout = 15 * time.Minute
)

// losePower runs a program's TestBeforeTheCut, kills the lab's QEMU while that
// is writing, boots the lab from the same disk, and runs its TestAfterTheCut.
func losePower(ctx context.Context, host *machine.Host, root string, home snapshot.Home, program string) error {
	ctx, cancel := context.WithTimeout(ctx, powerLossTimeout)
	defer cancel()
	if err := home.Create(ctx, root, host.Guest, labSize.DiskMiB); err != nil {
		return err
	}
	var acknowledged []string
	phase := func(test string) [][]string {
		return [][]string{{
			"env", harness.EnvLastingDir + "=" + workDir + "/lasting", harness.EnvAcknowledged + "=" + strings.Join(acknowledged, " "),
			filepath.Base(program), "-test.v", "-test.run=^" + test + "$",
		}}
	}

	m, err := boot(ctx, host, home)
	if err != nil {
		return err
	}
	var cut *time.Timer
	killed := make(chan error, 1)
	err = execute(ctx, m, phase("TestBeforeTheCut"), func(line string) {
		fmt.Println("before:", line)
		write, ok := strings.CutPrefix(line, harness.Acknowledged)
		if !ok {
			return
		}
		if acknowledged = append(acknowledged, write); len(acknowledged) == writesBeforeCut {
			cut = time.AfterFunc(rand.N(cutWindow), func() { killed <- m.Process().Kill() })
		}
	})
	if cut == nil || cut.Stop() {
		return errors.Join(errors.New("the first phase ended before the cut"), err, m.Stop())
	}
	if err := errors.Join(<-killed, m.Stop()); err != nil {
		return err
	}
	log.Printf("cut the power after %d acknowledged writes", len(acknowledged))

	if m, err = boot(ctx, host, home); err != nil {
		return err
	}
	err = execute(ctx, m, phase("TestAfterTheCut"), func(line string) { fmt.Println("after:", line) })
	return errors.Join(err, m.Stop())
}

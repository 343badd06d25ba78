// Command gohbase is the benchmark's gohbase peer. It reads one tab-separated
// line of work at a time, and replies as the Java peer does: nanoseconds,
// nanoseconds of CPU, and the answer.
package main

import (
	"bufio"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/filter"
	"github.com/tsuna/gohbase/hrpc"
)

const (
	pageSize = 20
	bulkRows = 10000
)

var family = hrpc.Families(map[string][]string{"d": nil})

func main() {
	logrus.SetLevel(logrus.WarnLevel)
	client := gohbase.NewClient("127.0.0.1:" + os.Args[1])
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := strings.Split(lines.Text(), "\t")
		var rows []*hrpc.Result
		var answer uint32
		cpuBefore, before := cpuTime(), time.Now()
		switch words[0] {
		case "walk":
			rows = walk(client, words[1], words[2], words[3], must(strconv.Atoi(words[4])))
		case "count":
			answer = count(client, words[1], words[2:])
		default:
			log.Fatalf("unknown work: %s", words[0])
		}
		elapsed, cpu := time.Since(before), cpuTime()-cpuBefore
		if rows != nil {
			answer = digest(rows)
		}
		fmt.Println(elapsed.Nanoseconds(), cpu, answer)
	}
}

// walk reads pages by key, each in one round trip and with one row more, to
// learn whether a next page exists.
func walk(client gohbase.Client, table, start, stop string, pages int) []*hrpc.Result {
	var rows []*hrpc.Result
	for page := 0; page < pages; page++ {
		scanner := client.Scan(must(hrpc.NewScanRangeStr(context.Background(), table, start, stop,
			family, hrpc.NumberOfRows(pageSize+1), hrpc.CloseScanner())))
		for row := 0; row < pageSize; row++ {
			rows = append(rows, must(scanner.Next()))
		}
		must(scanner.Next())
		scanner.Close()
		start = string(rows[len(rows)-1].Cells[0].Row) + "\x00"
	}
	return rows
}

// count counts the keys between each pair of neighbouring bounds, all at once.
func count(client gohbase.Client, table string, bounds []string) uint32 {
	parts := make(chan uint32)
	for i := range bounds[1:] {
		start, stop := bounds[i], bounds[i+1]
		go func() { parts <- countRange(client, table, start, stop) }()
	}
	var rows uint32
	for range bounds[1:] {
		rows += <-parts
	}
	return rows
}

func countRange(client gohbase.Client, table, start, stop string) uint32 {
	keysOnly := filter.NewList(filter.MustPassAll,
		filter.NewFirstKeyOnlyFilter(), filter.NewKeyOnlyFilter(false))
	scanner := client.Scan(must(hrpc.NewScanRangeStr(context.Background(), table, start, stop,
		family, hrpc.Filters(keysOnly), hrpc.NumberOfRows(bulkRows))))
	for rows := uint32(0); ; rows++ {
		row, err := scanner.Next()
		if err == io.EOF {
			return rows
		}
		must(row, err)
	}
}

// digest is a checksum of keys and values, in order.
func digest(rows []*hrpc.Result) uint32 {
	crc := crc32.NewIEEE()
	for _, row := range rows {
		crc.Write(row.Cells[0].Row)
		for _, cell := range row.Cells {
			crc.Write(cell.Value)
		}
	}
	return crc.Sum32()
}

func cpuTime() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/dev/awstest"
)

// deployment is one storage backend and its server: a SQLite file served by the CLI on stdio, or DynamoDB tables served by the
// Lambda functions.
type deployment struct {
	*bench
	name  string
	dir   string
	meter *awstest.Meter // nil for SQLite
}

func (b *bench) newSQLiteDeployment() deployment {
	return deployment{bench: b, name: "SQLite", dir: b.newTempDir()}
}

func (b *bench) newDynamoDBDeployment() deployment {
	return deployment{bench: b, name: "DynamoDB", dir: b.newTempDir(), meter: awstest.NewMeter()}
}

func (s deployment) close() {
	if s.meter != nil {
		s.meter.Close()
	}
}

func (s deployment) takeUsage() awstest.Usage {
	if s.meter == nil {
		return awstest.Usage{}
	}
	return s.meter.TakeUsage()
}

func (s deployment) newCommand(args ...string) *exec.Cmd {
	cmd := s.newMemantoCommand(s.dir, "none", args...)
	if s.meter != nil {
		cmd.Env = s.buildEnv(append(s.meter.Environ(), "MEMANTO_TENANT=bench", "MEMANTO_INDEX=none", "MEMANTO_RATE_LIMIT=0")...)
	}
	return cmd
}

// newLambdaCommand returns the command for the named program in functions/. Its binary is in the same directory as binaryPath.
func (s deployment) newLambdaCommand(name string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(filepath.Dir(s.binaryPath), name))
	cmd.Env = append(s.newCommand().Env, "MEMANTO_AUTH_SECRET_ARN=token")
	return cmd
}

// server is a stdioServer or a lambdaFunction.
type server interface {
	callTool(toolCall) (string, error)
	stop()
}

func (s deployment) startServer() (server, *exec.Cmd, error) {
	if s.meter == nil {
		cmd := s.newCommand()
		p, err := startStdioServer(cmd)
		return p, cmd, err
	}
	cmd := s.newLambdaCommand("mcp")
	f, err := startLambdaFunction(cmd)
	return f, cmd, err
}

// probe is a tool call and a predicate that validates its result.
type probe struct {
	name string
	toolCall
	isExpected func(result string) bool
}

func (p probe) run(s server) error {
	result, err := s.callTool(p.toolCall)
	if err == nil && !p.isExpected(result) {
		return fmt.Errorf("probe %q returned an unexpected result: %.600s", p.name, result)
	}
	return err
}

// callMetrics is the latency and resource usage of one call. For a cold call, it includes process startup.
type callMetrics struct {
	latency, cpuTime time.Duration
	peakRSSMB        float64
	awstest.Usage
}

func (c callMetrics) formatCells(name string) []string {
	return []string{name, formatDuration(c.latency), formatDuration(c.cpuTime), fmt.Sprintf("%.0f MB", c.peakRSSMB), formatReadUsage(c.Usage)}
}

const coldStartCount, warmCallCount = 5, 15

// measureCold returns the median latency and CPU time of p over coldStartCount new processes.
func (s deployment) measureCold(p probe) (c callMetrics, err error) {
	var latencies, cpuTimes durations
	for range coldStartCount {
		c, err = s.measureColdOnce(p)
		if err != nil {
			return c, err
		}
		latencies, cpuTimes = append(latencies, c.latency), append(cpuTimes, c.cpuTime)
	}
	c.latency, c.cpuTime = latencies.percentile(50), cpuTimes.percentile(50)
	return c, nil
}

func (s deployment) measureColdOnce(p probe) (c callMetrics, err error) {
	s.takeUsage()
	start := time.Now()
	srv, cmd, err := s.startServer()
	if err != nil {
		return c, err
	}
	err = p.run(srv)
	c.latency, c.Usage, c.peakRSSMB = time.Since(start), s.takeUsage(), readPeakRSSMB(cmd)
	srv.stop()
	c.cpuTime = getCPUTime(cmd)
	return c, err
}

// measureWarm returns the median latency of p over warmCallCount calls, after one warm-up call to the same process.
func (s deployment) measureWarm(p probe) (c callMetrics, err error) {
	srv, _, err := s.startServer()
	if err != nil {
		return c, err
	}
	defer srv.stop()
	var latencies durations
	for range 1 + warmCallCount {
		s.takeUsage()
		start := time.Now()
		if err := p.run(srv); err != nil {
			return c, err
		}
		latencies = append(latencies, time.Since(start))
	}
	return callMetrics{latency: latencies[1:].percentile(50), Usage: s.takeUsage()}, nil
}

func getCPUTime(exitedCmd *exec.Cmd) time.Duration {
	return exitedCmd.ProcessState.UserTime() + exitedCmd.ProcessState.SystemTime()
}

// readPeakRSSMB returns the peak resident set size of a running process in MB. It reads /proc, so it returns 0 except on Linux.
func readPeakRSSMB(cmd *exec.Cmd) (megabytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &megabytes)
	return megabytes * 1024 / 1e6
}

// formatReadUsage formats the request count and read units of u.
func formatReadUsage(u awstest.Usage) string {
	if u.Requests == 0 {
		return ""
	}
	return formatThousands(u.Requests) + " / " + formatThousands(u.ReadUnits)
}

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// jsonObject is a JSON object to be encoded.
type jsonObject map[string]any

// callTimeout prevents an unresponsive peer from blocking the run. It far exceeds any latency of interest.
const callTimeout = 5 * time.Minute

// stdioServer is a running server process that accepts JSON-RPC over stdio.
type stdioServer struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr bytes.Buffer
	lastID int
	// lastLatency is the duration of the last request, from the first byte sent to the last response byte received.
	lastLatency time.Duration
}

func startStdioServer(cmd *exec.Cmd) (*stdioServer, error) {
	p := &stdioServer{cmd: cmd}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	cmd.Stderr = &p.stderr
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	p.stdin, p.stdout = in, bufio.NewReaderSize(out, 1<<20)
	initializeParams := jsonObject{"protocolVersion": "2025-06-18", "capabilities": jsonObject{}, "clientInfo": jsonObject{"name": "bench", "version": "1"}}
	if _, err := p.sendRequest("initialize", initializeParams); err != nil {
		return nil, err
	}
	_, err := io.WriteString(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")
	return p, err
}

func (p *stdioServer) sendRequest(method string, params jsonObject) (json.RawMessage, error) {
	p.lastID++
	line, err := json.Marshal(jsonObject{"jsonrpc": "2.0", "id": p.lastID, "method": method, "params": params})
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(callTimeout, func() { _ = p.cmd.Process.Kill() }).Stop()
	start := time.Now()
	for _, err = p.stdin.Write(append(line, '\n')); err == nil; {
		line, err = p.stdout.ReadBytes('\n')
		p.lastLatency = time.Since(start)
		var response struct {
			ID            int
			Result, Error json.RawMessage
		}
		if json.Unmarshal(line, &response) == nil && response.ID == p.lastID {
			if response.Error != nil {
				return nil, fmt.Errorf("%s: %s", method, response.Error)
			}
			return response.Result, nil
		}
	}
	p.stop()
	stderr := p.stderr.String()
	return nil, fmt.Errorf("%s exited during the %s request; stderr: %s", p.cmd.Path, method, stderr[max(0, len(stderr)-1500):])
}

// toolCall is a tool's name and arguments.
type toolCall struct {
	name      string
	arguments jsonObject
}

func (c toolCall) params() jsonObject { return jsonObject{"name": c.name, "arguments": c.arguments} }

// callTool sends c and returns the text of the tool result.
func (p *stdioServer) callTool(c toolCall) (string, error) {
	raw, err := p.sendRequest("tools/call", c.params())
	if err != nil {
		return "", err
	}
	return parseResultText(raw)
}

func parseResultText(raw json.RawMessage) (string, error) {
	var result struct {
		Content []struct{ Text string }
		IsError bool
	}
	if json.Unmarshal(raw, &result) != nil || result.IsError || len(result.Content) == 0 || strings.HasPrefix(result.Content[0].Text, "Error") {
		return "", fmt.Errorf("tool call failed: %.400s", raw)
	}
	return result.Content[0].Text, nil
}

func (p *stdioServer) stop() {
	_ = p.stdin.Close()
	defer time.AfterFunc(3*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop()
	_ = p.cmd.Wait()
}

// readRSSMB returns the resident set size of a process in MB.
func readRSSMB(cmd *exec.Cmd) (float64, error) {
	out, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(cmd.Process.Pid)).Output()
	if err != nil {
		return 0, err
	}
	kilobytes, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	return kilobytes * 1024 / 1e6, err
}

func runCommand(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, out[max(0, len(out)-1500):])
	}
	return nil
}

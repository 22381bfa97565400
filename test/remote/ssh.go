package remote

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSH serves a Git repository over SSH, to one key.
type SSH struct {
	// Repo is the address to clone, and Host is 127.0.0.1:PORT.
	Repo, Host string
	// Key is the private key that it accepts, as PEM.
	Key string
	// KnownHosts is the line that vouches for it.
	KnownHosts string

	git *Git
	cut atomic.Bool
}

// NewKey returns a new private key, also as PEM.
func NewKey(t testing.TB) (ssh.Signer, string) {
	t.Helper()
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	must(t, err)
	return signer, string(pem.EncodeToMemory(block))
}

// SSH starts to serve the repository over SSH too.
func (g *Git) SSH() *SSH {
	g.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(g.t, err)
	hostKey, _ := NewKey(g.t)
	userKey, key := NewKey(g.t)
	host := listener.Addr().String()
	s := &SSH{Repo: "ssh://git@" + host + "/addons.git", Host: host, Key: key, KnownHosts: knownhosts.Line([]string{host}, hostKey.PublicKey()) + "\n", git: g}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(offered.Marshal(), userKey.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(hostKey)
	ctx := g.t.Context()
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() { s.serve(ctx, conn, config) })
		}
	})
	g.t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return s
}

// Cut drops each connection once the server has begun to send a pack.
func (s *SSH) Cut() { s.cut.Store(true) }

// Env is like [Server.Env]: it gives Garboard a key and a known_hosts file.
func (s *SSH) Env(key, knownHosts string) []string {
	home := s.git.t.TempDir()
	Tree{".ssh/id_ed25519": key, ".ssh/known_hosts": knownHosts}.Write(s.git.t, home)
	return homeEnv(home, s.git.cache)
}

func (s *SSH) serve(ctx context.Context, conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for offer := range channels {
		session, requests, err := offer.Accept()
		if err != nil {
			return
		}
		if request := <-requests; request != nil {
			_ = request.Reply(true, nil)
			var status struct{ Code uint32 }
			if err := s.uploadPack(ctx, request.Payload, session, conn); err != nil {
				fmt.Fprintln(session.Stderr(), err)
				status.Code = 1
			}
			_, _ = session.SendRequest("exit-status", false, ssh.Marshal(status))
		}
		_ = session.Close()
	}
}

func (s *SSH) uploadPack(ctx context.Context, request []byte, session ssh.Channel, conn net.Conn) error {
	if !bytes.HasSuffix(request, []byte("git-upload-pack '/addons.git'")) {
		return errors.New("no such repository")
	}
	cmd := exec.CommandContext(ctx, "git", "upload-pack", s.git.Dir)
	cmd.Env, cmd.Stdout = gitEnv(), session
	if s.cut.Load() {
		cmd.Stdout = cutter{session, conn}
	}
	// As cmd.Stdin, the session would keep Run waiting for the client.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stdin, session)
		_ = stdin.Close()
	}()
	return cmd.Run()
}

// cutter closes a connection after the NAK, with which git starts its answer.
type cutter struct {
	out  io.Writer
	conn net.Conn
}

func (c cutter) Write(p []byte) (int, error) {
	before, _, found := bytes.Cut(p, []byte("NAK\n"))
	if !found {
		return c.out.Write(p)
	}
	n, _ := c.out.Write(p[:len(before)+len("NAK\n")])
	return n, errors.Join(net.ErrClosed, c.conn.Close())
}

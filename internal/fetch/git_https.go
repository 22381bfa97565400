package fetch

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
)

// httpsRemote speaks git's smart HTTP protocol.
type httpsRemote struct {
	attempt *attempt
	repo    *url.URL
}

// Some hosts serve the protocol only to a client whose name starts like this.
const gitAgent = "git/2.0"

func (h *httpsRemote) refs(ctx context.Context) (io.Reader, error) {
	u := h.repo.JoinPath("info/refs")
	u.RawQuery = "service=git-upload-pack"
	resp, err := h.attempt.web.do(ctx, http.MethodGet, u, nil, http.Header{"User-Agent": {gitAgent}})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	// A repository that has moved redirects this request only.
	h.repo = resp.Request.URL.JoinPath("../..")
	h.repo.RawQuery = ""
	data, err := io.ReadAll(resp.Body)
	return bytes.NewReader(data), err
}

func (h *httpsRemote) pack(ctx context.Context, request []byte) (download, error) {
	resp, err := h.attempt.web.do(ctx, http.MethodPost, h.repo.JoinPath("git-upload-pack"), bytes.NewReader(request), http.Header{
		"User-Agent":   {gitAgent},
		"Content-Type": {"application/x-git-upload-pack-request"},
		"Accept":       {"application/x-git-upload-pack-result"},
	})
	if err != nil {
		return download{}, err
	}
	defer resp.Body.Close()
	return h.attempt.save(resp.Body)
}

func (h *httpsRemote) close() {}

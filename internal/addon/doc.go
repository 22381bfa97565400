// Package addon turns sources into the engine's input: it fetches and renders them, asks the
// cluster what they need, and masks what comes from Secrets. The engine orders and applies that input.
package addon

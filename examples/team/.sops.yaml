creation_rules:
- path_regex: settings/
  encrypted_regex: ^(data|stringData)$
  age: &key age1n5vqnyt7kvgfjwzpn5fwjwp3h0t97hcfwyu0weml0urtzfyy6pgq3z98rt
- age: *key

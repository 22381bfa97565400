apiVersion: v1
kind: Secret
metadata:
    name: payments
stringData:
    token: ENC[AES256_GCM,data:GzPSmXpXnya6bWgTg9Knr1WLYsKP3Q==,iv:RabnTJmP4TDLaAUpHu7A2nHkjIpVBf6BP1peyizSkFQ=,tag:LaZIl/UdR/mVyfS2KcHT7g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBEZmU4SHhLbkQ1Y0ZtQ2ND
            L0d3VFY5bkhsOTdYWnFVYThnVTI3Tmc5bkJBCittVjByOThwVStLbSs0bVlRSGln
            ckpBWjFjOFFVWlFBcWtYakpsUlV3c1kKLS0tIHJpQk1DcTJ6M3V4NThEQjNFZ0po
            L3VKZGRoTzBpRUh1SU5Vc3BZQmxXNG8Ky63hhnmhgV05+JeSJIwRGyrF3LMlXU8H
            zNHtsa8fKYeFEph7EuJcwbK7QsZmcXnlEUAamVL5v8p0Z6Rx7HuBng==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1n5vqnyt7kvgfjwzpn5fwjwp3h0t97hcfwyu0weml0urtzfyy6pgq3z98rt
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-30T06:54:42Z"
    mac: ENC[AES256_GCM,data:Y3dfTZMvQTBB1r5ZJrqH759z5+bIA3iHAf5NG+9KmEzblehaNvr6MR8iLBvC0exUN7ghwFaMspny/g9W8UPQlZ1H881k7nRBW7uh10ZYEYSDaxhAXiAJKMWM7pHIdnOheUDPPD2kpkR60Qfd489LKy2tJWEznYpQYt+vBMD+ir8=,iv:GIrm0yM3ie+oL7y+/HoJHuP+70WUEo4QIZv62SqenZg=,tag:edSjXf4Asf44YqKHzIkKRg==,type:str]
    version: 3.13.3

apiVersion: v1
kind: Secret
metadata:
    name: database
data:
    password: ENC[AES256_GCM,data:uqenY0C2Hu3IlhCV+PW9PukH2xoUIMjb,iv:J2VlKS4Dppz1MM0/5XtNp8E3vmu2iup12vZRKKcuBHs=,tag:PyOHoLIY6hGaqATQz6qk4w==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBqQ3JWeGR0SWZEWWRBVUZ4
            NGRCVENQZTRiVnRYSWprL2djN3gwMjhEbDFZClQ1QXJaNkNQWGgzbGRaNFZlMW5D
            ZTNkeFFDK3FXdXVmNTdrRTVkL0ZFV1kKLS0tIDEzNjlCTFZXb092cTVHUC9MYUw4
            Tk9MbUcrOHllcThxbFhiS1J5dXJLNHMKbmu0Ymh0YMg+fk7X6phfCObJl53VNzJ/
            d8GVmrisNV6ovUN6fv7NV7lz4F3/U7GFQQFkTNyqgRJuUfc/EkukvA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age14mzjjceekna0ynut0uuegqe0v02nvft69j93azsj4g4na76lzqrqgrsucc
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-25T20:53:05Z"
    mac: ENC[AES256_GCM,data:4UNeUanC6vfUlLQebrQ2LQbAYsmYSF5F5pXjLtbrWyCJERqJWtKwmRPmfmh9ElWmgABsefRrNHibLPp39tc4a5NJz8iUYaFddlEdhFUD1T0bSUKk9+HM9fRX+7d+aoX/dCexk9HDrxvEFckZSKLDAC6W0gh0Sy9p0f4bXhKq1/Y=,iv:Gss0HjXb4OL9eSVDhcR12dOHBgGQ8Zm6Yxff4qs1Hsg=,tag:ml+YopedMC4Md7NPieBBTQ==,type:str]
    version: 3.13.1

# Posts each row of a price list to an API, and writes one summary. Name your API in resources.yaml, then:
#   paperway process -p prices -f samples
# After replaying refused rows, make the summary again:  paperway replay TICKET --from summary
stages:
  convert:
    type: XlsToXml
    mode: rows
  split:
    type: XpathSplitter
    xpath: /rows/row
    attributes:
      sku: /row/SKU
  json:
    type: XmlToJson
    numbers: [Price]
  shape:
    type: JsonTransform
    jq: |
      def needed($what): if . == null or . == "" then error("the row has no \($what)") else . end;
      .row | {sku: (.SKU | needed("SKU")), name: .Name, price: (.Price | needed("price"))}
  post:
    type: HttpClient
    resourceName: shop
    url: /prices
  summary:
    type: Gather
    summary: true
    label: sku
    format: json
  write:
    type: FileWriter
    outputFile: out/{{ file_name }}.json

cases:
  each row is posted, and the summary names the one that was refused:
    pipeline: prices
    inputFile: ../samples/prices.xlsx
    stubs:
      post:
        - {part: 2, error: no such article}
        - body: "{}"
    error: {stage: post, part: 2}
    outputs:
      - stage: shape
        part: 1
        json: '{"sku": "0071", "name": "Brass hinge", "price": 4.2}'
      - name: out/prices.xlsx.json
        contains: '"error":"no such article","label":"0072"'
        attributes: {parts_done: 2, parts_failed: 1}

  a row without its SKU is not posted:
    pipeline: prices.json
    input: <row><SKU/><Name>Brass hinge</Name><Price>4.2</Price></row>
    error: {stage: shape, contains: the row has no SKU}
    outputs:
      - count: 0

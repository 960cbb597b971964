config: {command: npx, args: [-y, figma-developer-mcp, --figma-api-key=made-up-figma-0123456789, --stdio, --image-dir=/tmp/figma-images]}
notes: [images that it downloads, it is given no folder]
arguments: {fileKey: Abc123}
ignored: [GET figma-alpha-api.s3.us-west-2.amazonaws.com/images/7]  # It has no key. The download shows that it passed.
replies:
  GET api.figma.com/v1/files/Abc123:
    name: Checkout page
    components: {}
    componentSets: {}
    styles: {}
    document: {id: "0:0", name: Document, type: DOCUMENT, children: [{id: "1:2", name: Pay now, type: FRAME}]}
  GET api.figma.com/v1/images/Abc123: {images: {"1:2": "https://figma-alpha-api.s3.us-west-2.amazonaws.com/images/7"}}
  GET */images/7: <svg xmlns="http://www.w3.org/2000/svg" width="24" height="16"></svg>
calls:
  get_figma_data: {sends: [GET api.figma.com/v1/files/Abc123], says: Pay now}
  download_figma_images:
    arguments: {nodes: [{nodeId: "1:2", fileName: pay.svg}], localPath: icons}
    sends: [GET api.figma.com/v1/images/Abc123]
    says: pay.svg

<?xml version="1.0" encoding="utf-8"?>
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
  <Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
  <Default Extension="nuspec" ContentType="application/octet"/>
  <Default Extension="exe" ContentType="application/octet"/>
  <Default Extension="md" ContentType="application/octet"/>
  <Default Extension="json" ContentType="application/octet"/>
  <Default Extension="png" ContentType="application/octet"/>
  <Default Extension="toml" ContentType="application/octet"/>
  <Default Extension="ps1" ContentType="application/octet"/>
  <Default Extension="sh" ContentType="application/octet"/>
  <Default Extension="yaml" ContentType="application/octet"/>
  <Override PartName="/tools/LICENSE-MIT" ContentType="application/octet"/>
  <Override PartName="/tools/LICENSE-APACHE" ContentType="application/octet"/>
</Types>

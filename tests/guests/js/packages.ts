/** One call of each package that the plugin guide lists as working. */

import { Ajv } from "ajv";
import axios from "axios";
import { load as loadHtml } from "cheerio";
import { parse as parseCsv } from "csv-parse/sync";
import { addMonths, format } from "date-fns";
import dayjs from "dayjs";
import ejs from "ejs";
import { XMLParser } from "fast-xml-parser";
import Handlebars from "handlebars";
import iconv from "iconv-lite";
import Joi from "joi";
import { load as loadYaml } from "js-yaml";
import JSON5 from "json5";
import JSZip from "jszip";
import ky from "ky";
import _ from "lodash";
import { DateTime, Settings } from "luxon";
import markdownIt from "markdown-it";
import { marked } from "marked";
import moment from "moment";
import Mustache from "mustache";
import nodeFetch from "node-fetch";
import Papa from "papaparse";
import qs from "qs";
import semver from "semver";
import { v4 as createUuid, version as getUuidVersion } from "uuid";
import validator from "validator";
import { parseStringPromise } from "xml2js";
import YAML from "yaml";
import { z } from "zod";

// Packages read these as they load, which is during the build.
console.log(import.meta.url, Math.random(), performance.now(), performance.timeOrigin);

Settings.defaultLocale = "en-US";
Settings.defaultZone = "utc";

/** `url` returns a ticket. */
export async function callPackages(url: string) {
  const archive = await new JSZip()
    .file("a", "text")
    .generateAsync({ type: "uint8array", compression: "DEFLATE" });
  return {
    ajv: new Ajv().validate({ type: "object", required: ["a"] }, {}),
    axios: (await axios.get(url)).data.title,
    cheerio: loadHtml("<p class=a>x &amp; y</p>")("p.a").text(),
    "csv-parse": parseCsv('a,"é,2"'),
    "date-fns": format(addMonths(new Date(2024, 0, 31), 1), "yyyy-MM-dd"),
    dayjs: dayjs("2024-01-31").add(1, "month").format("YYYY-MM-DD"),
    ejs: ejs.render("<%= a %>", { a: "<" }),
    "fast-xml-parser": new XMLParser().parse("<a>1</a>"),
    handlebars: Handlebars.compile("{{a}}")({ a: "<" }),
    "iconv-lite": iconv.decode(Buffer.from([0x95, 0x5c]), "shift_jis"),
    joi: Joi.string().email().validate("x").error?.message,
    "js-yaml": loadYaml("a: 1"),
    json5: JSON5.parse("{a: 1,}"),
    jszip: await (await JSZip.loadAsync(archive)).file("a")?.async("string"),
    ky: (await ky.get(url).json<{ title: string }>()).title,
    lodash: _.chunk([1, 2, 3], 2),
    luxon: DateTime.fromISO("2024-01-31").plus({ months: 1 }).toISODate(),
    "markdown-it": markdownIt().renderInline("*a*"),
    marked: marked.parseInline("*a*"),
    moment: moment("2024-01-31").add(1, "month").format("YYYY-MM-DD"),
    mustache: Mustache.render("{{a}}", { a: "<" }),
    "node-fetch": (await nodeFetch(url)).status,
    papaparse: Papa.parse('a,"é,2"', { delimiter: "," }).data,
    qs: qs.parse("a[b]=1"),
    semver: semver.inc("1.2.3", "minor"),
    uuid: getUuidVersion(createUuid()),
    validator: validator.isEmail("a@example.com"),
    xml2js: await parseStringPromise("<a>1</a>"),
    yaml: YAML.parse("a: 1"),
    zod: z.email().safeParse("x").error?.issues[0].message,
  };
}
